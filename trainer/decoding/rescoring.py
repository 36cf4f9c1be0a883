"""Choosing among the best readings of each line with a large language model, which sees the lines before it."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn import functional

from synthgen import UserError, is_offline
from trainer.core.alphabet import Alphabet
from trainer.decoding.ctc import Hypothesis

SEARCH = {"best": 16, "beams": 128, "handicap": 2.0}
"""Arguments of `beam_search` that keep rivals for the early words too. It still costs little beside the large model."""
_WEIGHT = 0.7
_REPLACED = 0.5  # the share of the n-grams' say that is taken back, because the large model knows the same
_MOST_GAP, _MOST_GAP_FOR_A_NAME = 6.0, 1.0  # behind the best reading, in nats
_CONTEXT_LINES, _CONTEXT_TOKENS = 3, 48
_ROUNDING = 0.02  # the share of a change in the logits that may come from 16-bit arithmetic


class Rescorer:
    def __init__(self, name: str | Path, device: torch.device, offline: bool = False) -> None:
        """`name` is a causal model on the Hugging Face Hub, or its folder. No code that comes with it is run."""
        try:
            import transformers
        except ImportError:
            raise UserError(
                "--rescore needs more packages. Install synthgen with its [rescore] extra."
            ) from None
        transformers.utils.logging.disable_progress_bar()
        source = _locate(name, is_offline(offline))
        # Many models are stored in 16 bits, in which most CPUs are several times slower.
        dtype = torch.float32 if device.type == "cpu" else "auto"
        try:
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                source, trust_remote_code=False, dtype=dtype
            )
            self._tokeniser = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"Cannot load the language model {name} ({cause}). Check --rescore.") from error
        self._model.to(device).eval()
        if not self._tokeniser.encode("a", add_special_tokens=False):
            raise UserError(f"{name} lacks the files of its tokeniser. Save them into the same folder.")
        with torch.inference_mode():
            trial = self._model(torch.tensor([[1, 2], [1, 3]], device=device), use_cache=True)
        # transformers also loads models such as BERT, whose guess at a token depends on the tokens after it.
        first_change, last_change = trial.logits.float().diff(dim=0)[0].norm(dim=1)
        if first_change > _ROUNDING * last_change:
            raise UserError(f"{name} is not a causal language model. Give --rescore one such as GPT-2.")
        # The cache of a recurrent layer, as in Mamba, cannot be copied for each text.
        plain = transformers.DynamicLayer, transformers.cache_utils.DynamicSlidingWindowLayer
        layers = getattr(trial.get("cache"), "layers", [None])
        self._shares_context = all(type(layer) in plain for layer in layers)

    def choose(self, proposals: Sequence[Sequence[Hypothesis]], alphabet: Alphabet) -> list[list[int]]:
        """The classes of each line. The lines are in reading order, and the proposals of each have the best first."""
        chosen, before = [], list[str]()
        for line in proposals:
            rivals = _allowed(line, alphabet)
            texts = list(rivals)
            scores = self.log_probs(" ".join(before[-_CONTEXT_LINES:]), texts) if texts[1:] else [0.0]
            totals = [
                each.score - _REPLACED * each.prior + _WEIGHT * score
                for each, score in zip(rivals.values(), scores, strict=True)
            ]
            before.append(texts[totals.index(max(totals))])
            chosen.append(rivals[before[-1]].classes)
        return chosen

    @torch.inference_mode()
    def log_probs(self, context: str, texts: Sequence[str]) -> list[float]:
        """Of each text, as what follows the context."""
        encode, device = self._tokeniser.encode, self._model.device
        start = encode(context or "\n", add_special_tokens=False)[-_CONTEXT_TOKENS:]
        start = [each for each in [self._tokeniser.bos_token_id] if each is not None] + start
        endings = [torch.tensor([start[-1], *encode(f" {text}", add_special_tokens=False)]) for text in texts]
        tokens = torch.nn.utils.rnn.pad_sequence(endings, batch_first=True, padding_value=-100).to(device)
        inputs, count = tokens[:, :-1].clamp(min=0), tokens.shape[1] - 1
        before = torch.tensor([start[:-1]], dtype=torch.int64, device=device)
        if self._shares_context and start[1:]:
            cache = self._model.base_model(before, use_cache=True).cache
            cache.batch_repeat_interleave(len(texts))
            output = self._model(inputs, cache=cache)
        else:
            output = self._model(torch.hstack([before.expand(len(texts), -1), inputs]), logits_to_keep=count)
        logits = output.logits[:, -count:].float()
        costs = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none")
        return (-costs.view(len(texts), -1).sum(1)).tolist()


def _locate(name: str | Path, offline: bool) -> str | Path:
    """Offline, a name becomes its folder in the cache, because `local_files_only` does not stop every request."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.utils import validate_repo_id

    if Path(name).is_dir():
        if not Path(name, "config.json").is_file():
            raise UserError(f"{name} has no config.json. Give --rescore the folder of a Hugging Face model.")
        return name
    try:
        validate_repo_id(str(name))
    except ValueError:
        raise UserError(f"There is no folder {name}. Check --rescore.") from None
    if not offline:
        return name
    if not isinstance(config := try_to_load_from_cache(str(name), "config.json"), str):
        raise UserError(
            f"{name} is neither a folder nor a model that has been downloaded. Check --rescore, "
            "or leave out --offline and unset SYNTHGEN_OFFLINE."
        )
    return Path(config).parent


def _allowed(line: Sequence[Hypothesis], alphabet: Alphabet) -> dict[str, Hypothesis]:
    """By their text. The ink decides words with a digit, and names unless it is in doubt."""
    rivals: dict[str, Hypothesis] = {}
    words = alphabet.decode(line[0].classes).split()
    for each in line:
        text, gap = alphabet.decode(each.classes), line[0].score - each.score
        changed = set(words) ^ set(text.split())
        has_name = any(word != word.lower() for word in changed)
        numbers = [[word for word in own if any(map(str.isdecimal, word))] for own in (words, text.split())]
        if numbers[0] == numbers[1] and gap <= (_MOST_GAP_FOR_A_NAME if has_name else _MOST_GAP):
            rivals.setdefault(text, each)
    return rivals
