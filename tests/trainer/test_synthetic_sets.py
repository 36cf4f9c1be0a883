"""Several synthetic sets as one."""

import shutil

import pytest

import synthgen
import trainer
from synthgen import Recipe, Shards, UserError
from trainer.data.lines import each_line
from trainer.data.sources.synthetic import holds_pages, open_synthetic

RECIPE = Recipe().updated({"height": 24, "text": {"held_out": 0.2, "patterns": 0, "upper_case": 0}})


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "numbered.txt"
    path.write_text("\n\n".join(" ".join(f"a{a}w{w}" for w in range(30)) for a in range(100)))
    return path


def render(folder, corpus, **options):
    synthgen.render(folder, corpus=corpus, recipe=RECIPE, workers=1, **options)
    return folder


def origins(folder, split="train"):
    """By picture."""
    shards = Shards(folder, split)
    facts = [origin for group in range(shards.group_count) for origin in shards.origins(group)]
    return {row.image: origin for row, origin in zip(shards, facts, strict=True)}


def test_what_one_set_holds_out_is_not_learned_from_another(corpus, tmp_path):
    first = render(tmp_path / "a", corpus, lines=100, validation=30, test=30)
    second = render(tmp_path / "b", corpus, lines=201, seed=1)
    training, validation = open_synthetic([first, second, str(second)])
    held = [*origins(first, "validation").values(), *origins(first, "test").values()]
    known = origins(first) | origins(second)
    learned = [known[line.image] for line in each_line(training)]
    assert len(learned) == len(training) and len(validation) == 30
    assert 100 < len(learned) < 301 and [each.text for each in learned] == list(training.texts())
    assert not {each.family for each in learned} & {each.family for each in held}
    assert not {each.articles[0] for each in learned} & {each.articles[0] for each in held}


def test_held_out_text_is_known_under_another_name(corpus, tmp_path):
    first = render(tmp_path / "a", corpus, lines=10, validation=60)
    second = render(tmp_path / "b", shutil.copy(corpus, tmp_path / "copy.txt"), lines=400)
    training, validation = open_synthetic([first, second])
    runs = [" ".join(text.split()[:6]) for text in validation.texts() if len(text) > 40]
    assert any(run in text for run in runs for text in Shards(second).texts())
    assert not any(run in line.text for run in runs for line in each_line(training))


@pytest.mark.parametrize("other", ["shards", "rendered"])
def test_sets_with_one_seed_do_not_train_on_each_others_first_rows(corpus, tmp_path, other):
    second = (
        render(tmp_path / "b", corpus, lines=350)
        if other == "shards"
        else synthgen.SyntheticLines(corpus=corpus, recipe=RECIPE, length=350)
    )
    training, validation = open_synthetic([render(tmp_path / "a", corpus, lines=150), second])
    assert len(training) > 250
    assert not {line.image for line in each_line(training)} & {line.image for line in each_line(validation)}


def test_one_set_in_a_list_resumes_a_run_on_that_set(corpus, tmp_path):
    folder = render(tmp_path / "a", corpus, lines=20)
    assert open_synthetic([folder])[0].fingerprint == open_synthetic(folder)[0].fingerprint
    with pytest.raises(UserError, match="sets of one kind"):
        holds_pages([folder, synthgen.SyntheticPages(corpus=corpus)])


def test_several_stored_sets_get_a_whole_pass(shards, tiny_easter, tmp_path, monkeypatch):
    def refuse(task, *_):
        raise InterruptedError(task._stage.passes)

    monkeypatch.setattr("trainer.training.stages._RENDERED_LINES", 10)
    monkeypatch.setattr("trainer.training.stages.train", refuse)
    with pytest.raises(InterruptedError, match=r"^1$"):
        trainer.pretrain([shards], model=tiny_easter, out=tmp_path / "run")
