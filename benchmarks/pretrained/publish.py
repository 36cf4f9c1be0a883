"""Turn a run into a file for trainer/weights.

With --mix, the model is calibrated on that mix, and one small language model of its prose replaces all that it has.
That one is for the languages that have no included model, and the one of the real labels is for French.
With --real, a .pages file lists the hashes of those scans that it has learned from, so that `evaluate` knows them.
It takes over those of the .pages file beside --from.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import trainer
from trainer.core.settings import NO_LANGUAGE
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real
from trainer.data.sources.synthetic import ShardLines, open_synthetic
from trainer.decoding.ngrams import COMMON, LanguageModel
from trainer.evaluation.scoring import calibrated_on
from trainer.inference.model_file import ModelFile

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("run", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--from", dest="start", type=Path)
parser.add_argument("--mix", type=Path)
parser.add_argument("--real", dest="collections", type=Path, action="append")
options = parser.parse_args()
model = trainer.load(options.run, "cpu")
if options.mix:
    prose = ShardLines(options.mix / "modern").texts()
    language = LanguageModel.learn(prose, most_ngrams=250_000, least_count=COMMON)
    model = replace(model, languages=(replace(language, lang=NO_LANGUAGE),))
    model, _ = calibrated_on(model, open_synthetic(sorted(options.mix.iterdir()))[1])
if options.collections:
    model = replace(model, languages=(model.languages[0], replace(model.languages[-1], lang="fr")))
ModelFile(model).write(options.out, half=True)
if options.collections:
    marks = Path(__file__).with_name("marks.toml")
    parts = (open_real(trainer.RealData(each, marks=marks)).split("train") for each in options.collections)
    scans = {line.page for part in parts for line in each_line(part)}
    if options.start and (earlier := options.start.with_suffix(".pages")).exists():
        scans.update(earlier.read_text().split())
    options.out.with_suffix(".pages").write_text("\n".join(sorted(scans)) + "\n")
