"""`wf-keras evaluate`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import zoo
from wf_keras.utils.terminal import escape_control_characters
from zoo.cli import messages, options
from zoo.cli.output_files import check_output_file

_COLUMNS = {"precision": "Precision", "recall": "Recall", "f1": "F1", "average_precision": "AP"}


def evaluate(
    model: options.Model,
    data: options.Data,
    split: Annotated[
        str | None,
        typer.Option(
            help="train, validation, test or all. By default test, if there is one, and never the "
            "files that trained the model."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Draw the confusion matrix, as in confusion.png.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that picture.")] = False,
    kind: options.Kind = None,
    path_column: options.PathColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: options.GroupColumn = None,
    gaze: options.Gaze = None,
    clips: options.Clips = None,
    sensor: options.Sensor = None,
    columns: options.Columns = None,
    time_unit: options.TimeUnit = None,
) -> None:
    """Score a model on labelled files: accuracy or mAP, and figures for each class."""
    settings = options.reading(sensor, columns, time_unit) | options.given(gaze=gaze, clips=clips)
    if out is not None:
        _check_picture(out, overwrite)

    from rich.console import Console
    from rich.progress import Progress

    from wf_keras import datasets

    examples = datasets.read_examples(
        data,
        kind=kind,
        path_column=path_column,
        label_column=label_column,
        split_column=split_column,
        group_column=group_column,
    )
    classifier = zoo.load(model)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Evaluating", total=None)
        evaluation = zoo.evaluate(
            classifier,
            examples,
            split,
            skip_unreadable=True,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
            **settings,
        )
    summary = evaluation.summary()
    for problem in evaluation.unreadable:
        messages.fail(ValueError(problem))
    if as_json:
        print(json.dumps(summary))
    else:
        _print_report(summary, chosen=split is not None)
    if out is not None:
        from wf_keras.plots.confusion import plot_confusion

        classes = summary["classes"]
        totals = [figures["examples"] for figures in classes.values()]
        plot_confusion(summary["confusion"], [*classes], out, totals, _headline(summary))
        print(f"Wrote {out}", file=sys.stderr)
    raise typer.Exit(int(bool(evaluation.unreadable)))


def _check_picture(out: Path, overwrite: bool) -> None:
    from wf_keras.plots.confusion import SUFFIXES

    if out.suffix.lower() not in SUFFIXES or out.is_dir():
        raise ValueError(f"--out must be a file that ends in {sorted(SUFFIXES)}. Received: {out}")
    check_output_file(out, overwrite)


def _headline(summary: dict[str, Any]) -> str:
    accuracy = summary["accuracy"]
    figures = [] if accuracy is None else [f"Accuracy {accuracy:.3f}"]
    figures += [f"mAP {summary['mean_average_precision']:.3f}"] if summary["multi_label"] else []
    return f"{', '.join(figures)} on {summary['examples']:,} examples"


def _describe_examples(summary: dict[str, Any], is_split_given: bool) -> str:
    split, excluded_count = summary["split"], summary["excluded_count"]
    if split == "cross-validation":
        return (
            "the run's cross-validation. These files trained the model, so each was scored by a "
            "top that was fitted with its group held out."
        )
    if split != "all":
        text = f"the {split} split"
    elif excluded_count:
        text = "the data"
    else:
        text = "all the data" + ("" if is_split_given else ", which has no test split")
    if summary["unreadable"]:
        text += f", less {len(summary['unreadable'])} unreadable"
    if excluded_count:
        return f"{text}, held out from training. {excluded_count:,} others were not held out."
    if summary["trained_count"]:
        return f"{text}. {summary['trained_count']:,} of them trained the model."
    return f"{text}."


def _print_report(summary: dict[str, Any], chosen: bool) -> None:
    from rich.cells import cell_len

    print(f"{_headline(summary)}: {_describe_examples(summary, chosen)}")
    rows = [["Class", "Examples", *_COLUMNS.values()]]
    for label, figures in summary["classes"].items():
        shares = ["-" if figures[name] is None else f"{figures[name]:.3f}" for name in _COLUMNS]
        rows.append([escape_control_characters(label), str(figures["examples"]), *shares])
    width = max(cell_len(label) for label, *_ in rows)
    print()
    for label, *cells in rows:
        print(label + " " * (width - cell_len(label)), *(f"{cell:>10}" for cell in cells))
