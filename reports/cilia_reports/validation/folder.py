"""A folder that holds a study. No name in it comes from the user."""

import re
from pathlib import Path

from cilia_core.errors import InputError
from cilia_reports.replacement import recover, replace_set
from cilia_reports.validation.page import study_page
from cilia_reports.validation.study import Study
from cilia_reports.validation.tables import COLUMNS, study_json, study_tables

PAGE, RESULTS = "validation.html", "validation.json"
_TABLES = "|".join(COLUMNS).replace("_", "-")
_MEMBERS = re.compile(
    rf"validation\.(html|json)|validation-({_TABLES})\.csv|validation-\w{{24}}\.pdf"
)


def signed_name(case_id: str) -> str:
    return f"validation-{case_id}.pdf"


def check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for --out.")
    recover(folder, _MEMBERS)
    found = [path for path in folder.glob("validation*") if _MEMBERS.fullmatch(path.name)]
    if found and not (folder / RESULTS).exists():
        raise InputError(f"{found[0]} is not a file that Cilia wrote. Choose another --out.")


def write_folder(folder: Path, study: Study) -> None:
    files = {PAGE: study_page(study).encode(), **dict(study_tables(study))}
    files |= {entry.evidence: entry.signed_pdf for entry in study.entries if entry.signed_pdf}
    replace_set(
        folder, files | {RESULTS: f"{study_json(study)}\n".encode()}, _MEMBERS, re.compile("")
    )
