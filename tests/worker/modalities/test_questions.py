"""VQA models and task curricula in the real loop."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from stepwell.curriculum.task_pacing import TaskRules
from stepwell.errors import InputError
from stepwell.worker.models.vqa import last_state
from tests.worker.training.asking import (
    WORDS,
    answer,
    answering_plan,
    made_up_questions,
    prepare_answering,
)
from tests.worker.training.trials import assert_same_ending

SHORT = TaskRules("transport", warmup_epochs=2, stage_epochs=2, min_task_size=0)


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    return made_up_questions(tmp_path_factory.mktemp("questions"))


@pytest.mark.parametrize(
    ("model", "looks"), [("updn", True), ("san", True), ("lxmert", True), ("question-only", False)]
)
def test_a_model_that_sees_the_image_finds_the_answer_in_it(model, looks, questions):
    plan = answering_plan(model, epochs=8, lr=0.002 if model == "lxmert" else 0.005)
    accuracy = answer(prepare_answering(plan, questions)).epochs[-1].test.correct.mean()
    assert accuracy > 0.9 if looks else accuracy < 0.4


def test_targets_loss_and_starting_bias_follow_the_answers_scores(questions):
    module = prepare_answering(answering_plan(), questions).module
    _, targets = module.batch(torch.arange(650))
    expected = np.eye(5)[questions["answer"][:650]][:, 1:]
    assert module.answers.tolist() == [1, 2, 3, 4]
    np.testing.assert_array_equal(targets, expected)
    assert module.model.head.bias.sigmoid().tolist() == pytest.approx(expected.mean(axis=0))
    assert module.loss(torch.zeros(1, 4), targets[:1]).item() == pytest.approx(4 * np.log(2))


def test_exactly_the_hardest_tasks_samples_are_trained_on(questions):
    trainer = prepare_answering(answering_plan(tasks=SHORT, epochs=14), questions)
    drawn, epochs, losses, indices = [], [], [], trainer.module.indices
    trainer.module.indices = lambda *given: drawn.append(indices(*given)) or drawn[-1]

    def ended(epoch):
        epochs.append(sorted(drawn.pop().tolist()))
        losses.append(epoch.evaluate("train").losses.reshape(10, 65))

    trainer.fit(SimpleNamespace(state={}, on_epoch_end=ended))
    assert epochs[:2] == [list(range(650))] * 2
    for stage, count in enumerate([7, 20, 33, 46, 59, 65], 1):
        # On a line, the best transport moves the k-th smallest loss to the k-th smallest.
        seen = np.sort(losses[2 * stage - 2 : 2 * stage], axis=1)
        places = np.digitize(seen, np.linspace(float(seen.min()), float(seen.max()), 101)[1:-1])
        moved, used = (
            ((places[1] - places[0]) ** 2).sum(axis=0),
            {n % 65 for n in epochs[2 * stage]},
        )
        assert len(used) == count
        assert min(moved[list(used)]) >= max(np.delete(moved, list(used)), default=0)
        assert (
            epochs[2 * stage] == epochs[2 * stage + 1] == [n for n in range(650) if n % 65 in used]
        )


def test_a_run_resumed_inside_a_stage_keeps_its_difficulty_history(questions, tmp_path):
    plan = answering_plan(
        tasks=TaskRules("transport", False, 3, 3, 0.3, 1, min_task_size=0), epochs=9, dropout=0.5
    )
    whole = answer(prepare_answering(plan, questions), tmp_path)
    for epoch in (2, 4):
        resume = tmp_path / f"{epoch}.safetensors"
        assert_same_ending(whole, answer(prepare_answering(plan, questions), resume=resume))


def test_lxmert_starts_from_the_weights_in_a_folder(questions, tmp_path):
    from transformers import LxmertConfig, LxmertModel

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    layers = dict.fromkeys(("l_layers", "r_layers", "x_layers", "num_attention_heads"), 1)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "visual_feat_dim": 8}
    saved = LxmertModel(LxmertConfig(vocab_size=len(tokens), **layers, **sizes))
    saved.save_pretrained(tmp_path)
    plan = answering_plan("lxmert", weights=str(tmp_path), epochs=1)
    with pytest.raises(InputError, match="tokenizer"):
        prepare_answering(plan, questions)
    (tmp_path / "vocab.txt").write_text("\n".join(tokens))
    trainer = prepare_answering(plan, questions)
    torch.testing.assert_close(trainer.module.model.encoder.state_dict(), saved.state_dict())
    assert trainer.module.batch(torch.arange(1))[0].tokens[0, :6].tolist() == [2, 5, 6, 7, 3, 0]
    assert answer(trainer).epochs[-1].updates == 21


def test_the_quick_reading_of_a_question_is_torchs_gru():
    gru, words = torch.nn.GRU(6, 4, batch_first=True), torch.nn.Embedding(9, 6, padding_idx=0)
    tokens, weights = torch.arange(35).view(5, 7) % 9, [*gru.parameters(), words.weight]
    quick, usual = last_state(gru, words, tokens), gru(words(tokens))[0][:, -1]
    torch.testing.assert_close(quick, usual)
    torch.testing.assert_close(*(torch.autograd.grad(way.sum(), weights) for way in (quick, usual)))


@pytest.mark.parametrize("model", ["updn", "san", "lxmert"])
def test_questions_that_share_an_image_get_the_same_logits_as_apart(model, questions):
    module, indices = prepare_answering(answering_plan(model), questions).module, [7, 2, 7, 5, 2]
    batches = (module.batch(torch.tensor(indices), shared)[0] for shared in (True, False))
    torch.testing.assert_close(*map(module.model.eval(), batches))
