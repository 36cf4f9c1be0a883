"""Turn a run into a file for trainer/weights.

With --towards, the weights are first averaged with those of a model that the run descends from.
With --mix, the model is calibrated on that mix, and one small language model of its prose replaces all that it has.
That one is for the languages that have no included model, and the one of the real labels is for French.
With --crops, it is then calibrated on those, whose mistakes are more like the ones in real scans.
With --real, it is calibrated on those collections, and a .pages file lists the hashes of the scans that it has learned
from, so that `evaluate` knows them. It takes over those of the .pages file beside --from.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import trainer
from trainer.core.settings import NO_LANGUAGE
from trainer.data.lines import ListedLines, each_line
from trainer.data.sources.real import open_real
from trainer.data.sources.synthetic import ShardLines, open_synthetic
from trainer.decoding.ngrams import COMMON, LanguageModel
from trainer.evaluation.scoring import calibrated_on
from trainer.inference.model_file import ModelFile
from trainer.inference.recogniser import Recogniser

CALIBRATING_EVERY = 4  # a thousand lines are plenty for six numbers


def for_pretrained(model: Recogniser, mix: Path) -> Recogniser:
    language = LanguageModel.learn(
        ShardLines(mix / "modern").texts(), most_ngrams=250_000, least_count=COMMON
    )
    model = replace(model, languages=(replace(language, lang=NO_LANGUAGE),))
    return calibrated_on(model, open_synthetic(sorted(mix.iterdir()))[1])[0]


def move_towards(model: Recogniser, other: Recogniser, share: float) -> None:
    """On writing that neither has learned from, weights between two models often read better than both."""
    assert model.alphabet == other.alphabet, "the run has learned new characters"
    theirs = other.network.state_dict()
    for name, weights in model.network.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(theirs[name], share)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("run", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--from", dest="start", type=Path)
parser.add_argument("--mix", type=Path)
parser.add_argument("--crops", type=Path)
parser.add_argument("--real", dest="collections", type=Path, action="append")
parser.add_argument("--towards", metavar="MODEL")
parser.add_argument("--share", type=float, default=0.5, help="of that model in the average")
options = parser.parse_args()
model = trainer.load(options.run, "cpu")
if options.towards:
    move_towards(model, trainer.load(options.towards, "cpu"), options.share)
if options.mix:
    model = for_pretrained(model, options.mix)
if options.crops:
    model, _ = calibrated_on(model, open_real(options.crops).split("val"))
if options.collections:
    marks = Path(__file__).with_name("marks.toml")
    sets = [open_real(trainer.RealData(each, marks=marks)) for each in options.collections]
    model = replace(model, languages=(model.languages[0], replace(model.languages[-1], lang="fr")))
    held_out = [line for each in sets for line in each_line(each.split("val"))]
    model, _ = calibrated_on(model, ListedLines(held_out[::CALIBRATING_EVERY]))
    scans = {line.page for each in sets for line in each_line(each.split("train"))}
    if options.start and (earlier := options.start.with_suffix(".pages")).exists():
        scans.update(earlier.read_text().split())
    options.out.with_suffix(".pages").write_text("\n".join(sorted(scans)) + "\n")
ModelFile(model).write(options.out, half=True)
