"""cilia-train. Each command imports what it needs, so that simulating needs no extra."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cilia_core.cli.label_options import Labels, parse_labels
from cilia_core.cli.program import new_app, reporting_errors
from cilia_core.errors import InputError, needing
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device, Preset
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.optics import Optics
from cilia_training.simulator.tissue import View

app = new_app("Simulate recordings, and train and evaluate Cilia's models.")
evaluate = new_app("Score a bundle on labelled data.")
app.add_typer(evaluate, name="evaluate")


class Model(StrEnum):
    DEFAULT = "default"
    THESIS = "thesis"


Index = Annotated[
    Path, typer.Argument(metavar="INDEX.csv", help="Columns: patient, image or video, mask.")
]
Cohort = Annotated[
    Path, typer.Argument(metavar="COHORT", help="A sheet with the columns patient, video, label.")
]
Out = Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")]
From = Annotated[
    Path | None,
    typer.Option("--from", metavar="BUNDLE", help="Gives the other part; by default the shipped."),
]
Models = Annotated[Path | None, typer.Option(metavar="DIR", help="By default the shipped bundle.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, metavar="N")]
Data = Annotated[str, typer.Option(metavar="TEXT", help="Names the data in each Report.")]


@app.command()
def simulate(
    out: Annotated[Path, typer.Argument(metavar="OUT.cine")],
    pattern: Pattern = Pattern.NORMAL,
    seed: Seed = 0,
    cbf: Annotated[
        float | None,
        typer.Option(
            min=0.5, max=60, help="In Hz; by default 10, or 24 if hyperkinetic and 3 if slow."
        ),
    ] = None,
    angle: Annotated[
        float | None,
        typer.Option(
            min=0, max=120, metavar="DEGREES", help="The sweep; by default the pattern's."
        ),
    ] = None,
    tilt: Annotated[
        float | None,
        typer.Option(
            min=0, max=90, metavar="DEGREES", help="At 90 cilia beat towards the observer."
        ),
    ] = None,
    optics: Optics = Optics.RELIEF,
    fps: Annotated[float, typer.Option(min=1, max=10_000)] = 200,
    frames: Annotated[int, typer.Option(min=1, max=5000)] = 250,
    size: Annotated[int, typer.Option(min=64, max=2048, help="Width and height.")] = 256,
    view: View = View.SIDE,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace OUT if it exists.")
    ] = False,
) -> None:
    """Render beating cilia. One seed gives the same tissue and optics for every pattern."""
    from cilia_training.simulator import recording
    from cilia_training.simulator.cine import write_cine

    with reporting_errors():
        if out.exists() and not overwrite:
            raise InputError(f"{out} already exists. Choose another name, or pass --overwrite.")
        setup = recording.Setup(
            seed,
            pattern,
            cbf or pattern.usual_hz,
            fps,
            frames,
            size,
            size,
            view=view,
            angle_deg=angle,
            tilt_deg=tilt,
            optics=optics,
        )
        made = recording.simulate(setup)
        write_cine(out, made.frames, fps)
    rate = f" at {made.cbf_hz:.2f} Hz, sweeping {made.angle_deg:.0f}°" if made.angle_deg else ""
    shown = f"{pattern} cilia{rate}" if made.cilia.any() else "field without cilia"
    typer.echo(f"Wrote {out}: simulated {shown}.")


@app.command()
def simulate_cohort(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    patients: Annotated[int, typer.Option(min=2)] = 240,
    seed: Seed = 0,
) -> None:
    """Write labelled simulated patients, and their sheet DIR/cohort.csv."""
    from cilia_core.cli.program import tracked
    from cilia_training.simulator.cohort import write_cohort

    with reporting_errors():
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Choose another folder.")
        list(tracked(write_cohort(folder, patients, seed), patients, "Simulating"))


@app.command()
def segmenter(
    index: Index,
    out: Out,
    base: From = None,
    model: Model = Model.DEFAULT,
    gabor: Annotated[int, typer.Option(min=0, max=54, help="The filter; 0 for none.")] = 25,
    width: Annotated[
        int | None, typer.Option(min=1, help="Base channels of the thesis's model; by default 64.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="By default 55, or 250 for the thesis's model.")
    ] = None,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Start from the segmenter of --from.")
    ] = False,
    halfway: Annotated[
        bool, typer.Option("--halfway", help="Average the fine-tuned weights with the first ones.")
    ] = False,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Cross-validate by patient first; the thesis used 5.")
    ] = None,
    holdout: Annotated[
        bool, typer.Option("--holdout", help="Keep a fifth of the patients out, and score on them.")
    ] = False,
    seed: Seed = 0,
    device: Device = Device.AUTO,
    data: Data = "a lab's own data",
) -> None:
    """Train a Gabor U-Net. After an interruption, the same command resumes."""
    if width and model is not Model.THESIS:
        raise typer.BadParameter("it goes with --model thesis.", param_hint="--width")
    if halfway and not fine_tune:
        raise typer.BadParameter("it goes with --fine-tune.", param_hint="--halfway")
    if folds and holdout:
        raise typer.BadParameter("it does not go with --folds.", param_hint="--holdout")
    with reporting_errors(), needing("train"):
        from cilia_training.segmenter.commands import train
        from cilia_training.segmenter.recipes import DefaultRecipe, ThesisRecipe

        chosen = {name: value for name, value in [("epochs", epochs), ("width", width)] if value}
        kind = ThesisRecipe if model is Model.THESIS else DefaultRecipe
        recipe = kind(gabor or None, seed=seed, fine_tune=fine_tune, halfway=halfway, **chosen)
        train(
            index,
            out,
            Bundle.load(base),
            recipe,
            folds=folds,
            holdout=holdout,
            device=device,
            data=data,
        )
    typer.echo(f"Wrote {out}.")


@app.command()
def rank_filters(
    index: Index,
    plot: Annotated[Path, typer.Option(metavar="FILE.png")] = Path("gabor-ranking.png"),
    seed: Seed = 0,
) -> None:
    """Rank the thesis's 54 Gabor filters by random-forest importance."""
    with reporting_errors(), needing("train"):
        from cilia_training.segmenter import ranking
        from cilia_training.segmenter.index import read_index

        importances = ranking.rank_filters(read_index(index), seed)
        ranking.plot_ranking(importances, plot)
    for name, importance in importances.items():
        typer.echo(f"{name:10}{importance:.4f}")


@app.command()
def classifier(
    cohorts: Annotated[
        list[str],
        typer.Argument(metavar="COHORT...", help="A sheet, folder, store or export for each lab."),
    ],
    out: Out,
    base: From = None,
    preset: Preset = Preset.DEFAULT,
    folds: Annotated[int, typer.Option(min=3, help="Of the cross-validation by patient.")] = 10,
    repeats: Annotated[
        int, typer.Option(min=0, help="The paper used 100. 0 skips it, and the guard.")
    ] = 3,
    nu: Annotated[
        float | None,
        typer.Option(
            min=0.05, max=0.9, help="By default that of --from, or tuned. Larger is smoother."
        ),
    ] = None,
    seed: Seed = 0,
    data: Data = "a lab's own data",
    labels: Labels = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Do not start from the regions of --from.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Write the bundle even if it is worse than --from.")
    ] = False,
) -> None:
    """Teach the classifier a lab's patients, and write it unless it does worse than before."""
    meanings = parse_labels(labels)
    with reporting_errors(), needing("train"):
        from cilia_training.classifier.commands import Plan, train

        plan = Plan(preset, folds, repeats, seed, nu, data, from_scratch, force)
        train(cohorts, meanings, out, Bundle.load(base), plan)
    typer.echo(f"Wrote {out}.")


@app.command()
def export(
    cohort: Annotated[str, typer.Argument(metavar="COHORT", help="A sheet, folder or store.")],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The file to write.")],
    models: Models = None,
    labels: Labels = None,
) -> None:
    """Write the regions' measurements and labels, with no pixels, names, dates or hashes."""
    from cilia_core.files import write_atomically
    from cilia_training.classifier.exchange import SUFFIX, export_bytes, is_export
    from cilia_training.classifier.labs import Lab

    meanings = parse_labels(labels)
    if not is_export(out):
        raise typer.BadParameter(f"give a file whose name ends in {SUFFIX}.", param_hint="--out")
    with reporting_errors():
        if out.exists() or not out.parent.is_dir():
            raise InputError(f"{out} exists already, or its folder does not. Choose another --out.")
        bundle = Bundle.load(models)
        preset = Preset(bundle.info.preset)
        described = Lab.open(cohort, meanings, preset).describe(
            bundle, bundle.read("flow.onnx"), preset
        )
        write_atomically(out, export_bytes(described, preset))
    typer.echo(f"Wrote {out}: {len(described)} patients.")


@app.command()
def angle(
    sheet: Annotated[Path, typer.Argument(metavar="COHORT.csv", help="With a column angle_deg.")],
    out: Out,
    base: From = None,
    data: Data = "a lab's own data",
) -> None:
    """Calibrate the estimate of the beat angle on videos whose angle is known."""
    with reporting_errors(), needing("train"):
        from cilia_training.angle import calibrate

        covered = calibrate(sheet, out, Bundle.load(base), data)
    typer.echo(
        f"Wrote {out}. Its intervals cover {covered:.0%} of the angles that it was fitted on."
    )


@evaluate.command("segmenter")
def evaluate_segmenter(
    index: Index,
    models: Models = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Score the variance threshold instead.")
    ] = False,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add the paired difference from this bundle.")
    ] = None,
    unseen: Annotated[
        bool, typer.Option("--unseen", help="Leave out the patients that were in training.")
    ] = False,
    motion: Annotated[bool, typer.Option(help="Whether the model gets the motion map.")] = True,
    predictions: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each mask as a PNG.")
    ] = None,
    overlays: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Predicted in amber, true in blue.")
    ] = None,
) -> None:
    """Print the five metrics, per patch and per frame."""
    with reporting_errors(), needing("train"):
        from cilia_training.segmenter import evaluation

        evaluation.evaluate(
            index,
            None if baseline else Bundle.load(models),
            rival=Bundle.load(against) if against else None,
            unseen=unseen,
            motion=motion,
            predictions=predictions,
            overlays=overlays,
        )


@evaluate.command("classifier")
def evaluate_classifier(
    cohort: Cohort,
    models: Models = None,
    roc: Annotated[Path, typer.Option(metavar="FILE.png", help="The ROC plot.")] = Path("roc.png"),
    labels: Labels = None,
) -> None:
    """Print the counts, sensitivity and specificity of a bundle's verdicts, and plot the ROC."""
    meanings = parse_labels(labels)
    with reporting_errors(), needing("train"):
        from cilia_training.classifier import commands

        commands.evaluate(cohort, meanings, Bundle.load(models), roc)
    typer.echo(f"Wrote {roc}.")
