"""docs/measures.md is the table of measures. Run this file to write it anew."""

from pathlib import Path

from cilia_core.measures import MEASURES

PAGE = Path(__file__).parents[2] / "docs" / "measures.md"
HEADING = (
    "| Field | Name | Meaning | How it pools | Code | UCUM unit |\n|---|---|---|---|---|---|\n"
)


def fresh_page():
    rows = (
        f"| `{m.field}` | {m.name} | {m.meaning} | {m.pooling} | `{m.code}` | `{m.unit.ucum}` |\n"
        for m in MEASURES
    )
    introduction, _ = PAGE.read_text(encoding="utf-8").split(HEADING)
    return introduction + HEADING + "".join(rows)


def test_the_page_of_measures_is_fresh():
    assert PAGE.read_text(encoding="utf-8") == fresh_page()


if __name__ == "__main__":
    PAGE.write_text(fresh_page(), encoding="utf-8")
