"""A causal language model that chooses among readings."""

import shutil

import huggingface_hub
import pytest
import tokenizers
import torch
import transformers

import synthgen
import trainer
from trainer.core.alphabet import Alphabet
from trainer.decoding.ctc import Hypothesis
from trainer.decoding.rescoring import Rescorer

KNOWN = ["we saw the cat", "he fed the car", "paid 15 to Anna"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny GPT-2 that has learned that the known lines follow each other, and nothing else."""
    text = " ".join(KNOWN * 2)
    letters = {each: index for index, each in enumerate(["?", *sorted(set(text))])}
    tokeniser = tokenizers.Tokenizer(tokenizers.models.BPE(letters, [], unk_token="?"))
    torch.manual_seed(0)
    sizes = {
        "n_embd": 32,
        "n_layer": 1,
        "n_head": 2,
        "n_positions": 128,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=len(letters), **sizes))
    tokens, optimiser = torch.tensor([tokeniser.encode(text).ids]), torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(80):
        optimiser.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimiser.step()
    model.save_pretrained(folder := tmp_path_factory.mktemp("causal"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokeniser).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def rescorer(folder):
    return Rescorer(folder, torch.device("cpu"))


def untrained(kind, folder, out, **settings):
    """A tiny model of another family, with the tokeniser in `folder`."""
    sizes = {"vocab_size": 32, "hidden_size": 16, "num_hidden_layers": 2, "intermediate_size": 16}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.5}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes, **settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(out)
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(out)
    return out


@pytest.mark.parametrize(
    ("kind", "settings"), [(None, {}), ("mamba", {}), ("lfm2", {"layer_types": ["conv", "full_attention"]})]
)
def test_texts_scored_together_get_what_the_model_gives_each_alone(kind, settings, folder, tmp_path):
    folder = untrained(kind, folder, tmp_path, **settings) if kind else folder
    rescorer = Rescorer(folder, torch.device("cpu"))
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    encode, texts = transformers.AutoTokenizer.from_pretrained(folder).encode, ["the cat", "a", "he fed the"]

    def total(text):
        tokens = torch.tensor([encode(text)])
        return -model(tokens, labels=tokens).loss.item() * (len(text) - 1)

    expected = [total(f"we saw {text}") - total("we saw") for text in texts]
    assert rescorer.log_probs("we saw", texts) == pytest.approx(expected, abs=1e-3)


def test_a_model_that_is_stored_in_16_bits_runs_in_32_on_a_cpu(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(tmp_path)
    assert Rescorer(tmp_path, torch.device("cpu"))._model.dtype == torch.float32


def choose(rescorer, last, rival, gap):
    """After the known lines that come before it, from a reading that the ink prefers by `gap`, and its rival."""
    alphabet = Alphabet().grown("".join(KNOWN) + last)
    before = [[Hypothesis(alphabet.encode(text), 0)] for text in KNOWN[: KNOWN.index(rival)]]
    proposals = [Hypothesis(alphabet.encode(last), 0), Hypothesis(alphabet.encode(rival), -gap)]
    return alphabet.decode(rescorer.choose([*before, proposals], alphabet)[-1])


def test_it_mends_words_and_leaves_numbers_and_clear_names_to_the_ink(rescorer):
    assert choose(rescorer, "he fed tha cer", KNOWN[1], 1.5) == KNOWN[1]
    assert choose(rescorer, "paid 15 to Anae", KNOWN[2], 0.1) == KNOWN[2]
    assert choose(rescorer, "paid 15 to Anae", KNOWN[2], 1.5) == "paid 15 to Anae"
    assert choose(rescorer, "paid 51 to Anna", KNOWN[2], 0.01) == "paid 51 to Anna"


def test_a_lead_that_comes_from_the_ngrams_counts_less_than_one_from_the_ink(rescorer):
    first, second = "we saw the cat", "we saw the car"
    alphabet = Alphabet().grown(first + second)
    for prior, chosen in ((0, first), (100, second)):
        line = [Hypothesis(alphabet.encode(first), 1, prior), Hypothesis(alphabet.encode(second), 0)]
        assert alphabet.decode(rescorer.choose([line], alphabet)[0]) == chosen


def test_the_option_is_used_or_refused_with_its_cause(run, folder, pairs):
    result = run("predict", "pretrained", pairs / "page1-2.png", "--rescore", folder)
    assert result.exit_code == 0 and result.stdout.endswith("line 2\n")
    assert (
        "--rescore needs a line model"
        in run("predict", "pretrained", pairs, "--rescore", folder, "--decoder", "greedy").stderr
    )


def test_an_unsuitable_folder_is_refused_with_its_cause(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    causes = {
        tmp_path / "nowhere": "There is no folder",
        tmp_path: "has no config.json",
        tmp_path / "bare": "lacks the files of its tokeniser",
        untrained("bert", folder, tmp_path / "bert"): "not a causal language model",
    }
    for name, cause in causes.items():
        with pytest.raises(synthgen.UserError, match=cause):
            trainer.load("pretrained", rescore=name)


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_offline_a_name_is_looked_for_in_the_cache_alone(
    command, run, serve, folder, pairs, tmp_path, monkeypatch
):
    asked = []
    server = serve(lambda request: asked.append(request.path) or (404, b""))
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    shutil.copytree(folder, (cached := tmp_path / "models--some--model") / "snapshots/1")
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("1")
    data = [pairs / "page1-2.png"] if command == "predict" else ["--real", pairs, "--no-report"]
    assert run(command, "pretrained", *data, "--offline", "--rescore", "some/model").exit_code == 0
    assert (
        "neither a folder nor"
        in run(command, "pretrained", *data, "--offline", "--rescore", "no/model").stderr
    )
    assert not asked
