"""What `cilia-train classifier` and `cilia-train evaluate classifier` do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from cilia.v1.gateway_pb2 import AnalyzeOptions
from cilia_core.accuracy import SCORED
from cilia_core.cli.program import printable, tracked
from cilia_core.cohort.labels import Meanings
from cilia_core.errors import InputError, ModelError
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device, Label, Preset
from cilia_gateway import Pipeline
from cilia_imaging.clips import CLIP_SIZE_PX
from cilia_motion.analyzer import LocalMotionAnalyzer
from cilia_segmenter.segmenter import LocalSegmenter
from cilia_training.bundles import Trained, check_destination, write_bundle
from cilia_training.classifier import plots
from cilia_training.classifier.flow import FlowParameters, export_front_end
from cilia_training.classifier.guard import Comparison, typical
from cilia_training.classifier.judging import Judge, folds_by_lab, folds_by_patient
from cilia_training.classifier.labs import Lab, labelled_patients
from cilia_training.classifier.outcomes import Outcome, accuracy_by_regions, tally
from cilia_training.classifier.regions import DescribedPatient
from cilia_training.classifier.stored import StoredRegions
from cilia_training.classifier.training import FromBundle, FromScratch, Method, owners_in
from cilia_training.display import print_estimates

_LEAST_FROM_SCRATCH, _LEAST_FROM_BUNDLE = 5, 2
"""Patients of each class. With fewer, a fold could be left with only one class to learn from."""
_LEAST_UNSEEN = 10


@dataclass(frozen=True)
class Plan:
    preset: Preset
    folds: int
    repeats: int
    seed: int
    nu: float | None
    data: str
    from_scratch: bool
    force: bool


def train(places: Sequence[str], meanings: Meanings, out: Path, base: Bundle, plan: Plan) -> None:
    check_destination(out, base)
    labs = [Lab.open(place, meanings, plan.preset) for place in places]
    old = _judge_of(base, plan.preset)
    stored = StoredRegions.read(base) if old else None
    start = None if plan.from_scratch else stored
    if start is None and any(lab.exported for lab in labs):
        raise InputError(
            "An export can only adjust a bundle that holds its training regions, of the same "
            "preset. Leave out --from-scratch, --from and --preset."
        )
    if start is None and not plan.from_scratch:
        typer.echo("Fitting from scratch: the old bundle has no regions to start from.", err=True)
    least = _LEAST_FROM_SCRATCH if start is None else _LEAST_FROM_BUNDLE
    _check_classes([label for lab in labs for label in lab.labels], least, "The cohort has")

    front_end = {} if start else export_front_end(CLIP_SIZE_PX, FlowParameters())
    flow = base.read("flow.onnx") if start else front_end["flow.onnx"]
    by_lab = _kept_apart(labs, [lab.describe(base, flow, plan.preset) for lab in labs])
    cohort = [patient for own in by_lab for patient in own]
    _check_classes([p.label for p in cohort if p.lessons], least, "Cilia were seen to beat in")
    method: Method = (
        FromBundle(base, start, cohort, plan.nu)
        if start
        else FromScratch(base, plan.preset, plan.nu, front_end)
    )

    comparison = None
    if plan.repeats:
        before = list(map(old, _compared(cohort, stored))) if old else []
        comparison = Comparison(_held_out(method, by_lab, plan, least), before)
        _print_comparison(comparison, labs, by_lab)
        if comparison.objection and not plan.force:
            raise InputError(
                f"{comparison.objection} Nothing was written: check the labels, add patients, or "
                "pass --force."
            )
    else:
        typer.echo("With --repeats 0 it is neither validated nor held against the old.", err=True)

    finished = method.finish(cohort, plan.seed, plan.data)
    write_bundle(out, base, _validated(finished.part, comparison, plan, len(labs)))
    figures = finished.figures | ({"roc": plots.roc(comparison.new)} if comparison else {})
    for name, figure in figures.items():
        (out / "plots").mkdir(exist_ok=True)
        figure.savefig(out / "plots" / f"{name}.png")


def evaluate(cohort: Path, meanings: Meanings, bundle: Bundle, roc: Path) -> None:
    patients = labelled_patients(cohort, meanings)
    pipeline = Pipeline(
        LocalSegmenter(bundle, Device.AUTO), LocalMotionAnalyzer(bundle, Device.AUTO)
    )
    outcomes = []
    for patient in tracked(patients, len(patients), "Analysing"):
        *_, last = pipeline.analyze(patient.sources, AnalyzeOptions())
        outcomes.append(Outcome(patient.id, patient.label is Label.ABNORMAL, last.report))
    fitted_on = bundle.classifier.training
    _print_rates(
        f"{len(patients)} patients, bundle {bundle.id}. It was fitted on {fitted_on['patients']} "
        f"patients ({fitted_on['data']}); any of those in this cohort flatter it.",
        {"by patient (95% interval)": outcomes},
    )
    _print_by_regions(outcomes)
    plots.roc(outcomes).savefig(roc)


def _judge_of(base: Bundle, preset: Preset) -> Judge | None:
    """None if the bundle's classifier takes other features than those that will be computed."""
    try:
        judge = Judge.of(base)
    except ModelError:
        return None
    return judge if judge.preset is preset else None


def _check_classes(labels: Sequence[Label | None], least: int, subject: str) -> None:
    normal, abnormal = map(labels.count, SCORED)
    if min(normal, abnormal) < least:
        raise InputError(
            f"{subject} {normal} normal and {abnormal} abnormal patients. At least {least} of "
            "each are needed."
        )


def _kept_apart(
    labs: Sequence[Lab], described: Sequence[Sequence[DescribedPatient]]
) -> list[list[DescribedPatient]]:
    """IDs may recur from lab to lab. Recordings may not: a copy is never truly held out."""
    homes: dict[bytes, Lab] = {}
    kept: list[list[DescribedPatient]] = [[] for _ in labs]
    for number, lab in enumerate(labs):
        for patient in described[number]:
            # Rounded as in an export, so that a lab's sheet and its export are known to be one.
            keys = [own.vector.astype(float).round(7).tobytes() for own, _ in patient.lessons]
            if (home := next((homes[key] for key in keys if key in homes), None)) is None:
                homes |= dict.fromkeys(keys, lab)
                kept[number].append(replace(patient, id=f"{number} {patient.id}"))
            elif home is not lab:
                raise InputError(f"{home.name} and {lab.name} share a recording. Give only one.")
    if copies := sum(map(len, described)) - sum(map(len, kept)):
        typer.echo(f"Left out: {copies} who have a copy of an earlier patient's video.", err=True)
    return kept


def _compared(
    cohort: Sequence[DescribedPatient], seen: StoredRegions | None
) -> list[DescribedPatient]:
    """Those whom the old bundle never saw. If they are too few, all, which favours the old."""
    scored = [patient for patient in cohort if patient.label in SCORED]
    unseen = [patient for patient in scored if not (seen and owners_in(seen, patient))]
    if known := len(scored) - len(unseen):
        use = "are left out of its score" if len(unseen) >= _LEAST_UNSEEN else "flatter it"
        typer.echo(f"The old bundle was fitted on {known} of these patients, who {use}.")
    return unseen if len(unseen) >= _LEAST_UNSEEN else scored


def _held_out(
    method: Method, labs: Sequence[Sequence[DescribedPatient]], plan: Plan, least: int
) -> list[Outcome]:
    if len(labs) > 1:
        folds = [(fold, plan.seed) for fold in folds_by_lab(labs)]
        for (others, _), _ in folds:
            _check_classes([p.label for p in others if p.lessons], least, "Less one lab, there are")
    else:
        seeds = range(plan.seed, plan.seed + plan.repeats)
        folds = [(f, seed) for seed in seeds for f in folds_by_patient(labs[0], plan.folds, seed)]
    outcomes: list[Outcome] = []
    for (others, held), seed in tracked(folds, len(folds), "Cross-validating"):
        outcomes += map(method.judge(others, seed), held)
    return typical(outcomes)


def _validated(part: Trained, comparison: Comparison | None, plan: Plan, labs: int) -> Trained:
    training = part.training | {"seed": plan.seed, "repeats": plan.repeats}
    if comparison is None:
        return replace(part, training=training, validation=f"{part.validation}; not validated.")
    counted = tally(comparison.new)
    sick, healthy = counted.over_all(Label.ABNORMAL), counted.over_all(Label.NORMAL)
    wrong = sum(outcome.decisive and not outcome.right for outcome in comparison.new)
    how = f"leaving out each of {labs} labs" if labs > 1 else "cross-validated by patient"
    line = (
        f"{part.validation}; {how}, it called {sick.hits} of {sick.patients} abnormal and "
        f"{healthy.hits} of {healthy.patients} normal patients rightly, and {wrong} wrongly."
    )
    if comparison.objection:
        line += f" It was written by force. {comparison.objection}"
    rates = {name: rate.estimate for name, rate in counted.rates().items()}
    scores = {name: estimate.rounded() for name, estimate in rates.items() if estimate}
    if comparison.change:
        scores["change in cost"] = comparison.change.rounded()
    training |= {"labs": labs} if labs > 1 else {"folds": plan.folds}
    return replace(
        part, training=training, validation=line, scores=scores | {"counts": counted.table()}
    )


def _print_comparison(
    comparison: Comparison, labs: Sequence[Lab], described: Sequence[Sequence[DescribedPatient]]
) -> None:
    def show(title: str, shown: Comparison) -> None:
        _print_rates(title, {"new": shown.new} | ({"old": shown.old} if shown.old else {}))
        typer.echo(shown.summary())

    for lab, patients in zip(labs, described, strict=True) if len(labs) > 1 else ():
        ids = {patient.id for patient in patients}
        own = ([o for o in side if o.patient in ids] for side in (comparison.new, comparison.old))
        show(printable(f"{lab.name}, left out of the training."), Comparison(*own))
    show(f"{len(comparison.new)} patients, each held out, with 95% intervals.", comparison)
    _print_by_regions(comparison.new)


def _print_rates(title: str, columns: Mapping[str, Sequence[Outcome]]) -> None:
    def rows(outcomes: Sequence[Outcome]) -> dict[str, object]:
        counted = tally(outcomes)
        verdicts = {
            f"{label} called {verdict}": number
            for label, row in counted.table().items()
            for verdict, number in row.items()
        }
        return {**verdicts, **counted.rates()}

    print_estimates(title, {name: rows(outcomes) for name, outcomes in columns.items()})


def _print_by_regions(outcomes: Sequence[Outcome]) -> None:
    by_regions = accuracy_by_regions(outcomes)
    print_estimates("By regions for each patient:", {"decisive and right": by_regions})
