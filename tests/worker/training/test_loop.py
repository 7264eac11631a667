import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from stepwell.errors import InputError
from stepwell.worker.modalities import images
from stepwell.worker.training import loop
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.loop import DivergedError
from stepwell.worker.training.step import Step
from tests.worker.training.trials import (
    CLASSES,
    Diary,
    assert_same_ending,
    made_up,
    plan_of,
    prepare,
    run,
)

OPTIMIZERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, momentum=0.9, weight_decay=5e-4),
    "adamw": lambda parameters: torch.optim.AdamW(parameters, weight_decay=5e-4),
}


@pytest.mark.parametrize(("optimizer", "lr"), [("sgd", 0.02), ("adamw", 1e-4)])
def test_training_is_that_of_a_plain_script(optimizer, lr):
    plan, splits = plan_of(optimizer=optimizer, lr=lr, batch_size=40), made_up()
    start, train, test = prepare(plan, splits), splits["train"], splits["test"]
    seen = train.inputs[train.ids]
    scaled = (train.inputs - seen.mean(axis=(0, 1, 2))) / seen.std(axis=(0, 1, 2))
    images = torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2)
    model = start.module.model
    plain = OPTIMIZERS[optimizer](model.parameters())

    for number, epoch in enumerate(run(plan, splits).epochs):
        plain.param_groups[0]["lr"] = lr * [1, 0.75, 0.25][number]
        total, right = 0, 0
        for batch in np.split(start.rule.segments(number)[0], [40, 80]):
            labels, logits = (
                torch.tensor(train.labels[batch]).long(),
                model.train()(images[train.ids[batch]]),
            )
            loss = cross_entropy(logits, labels)
            plain.zero_grad()
            loss.backward()
            plain.step()
            total, right = (
                total + loss.item() * len(batch),
                right + (logits.argmax(1) == labels).sum(),
            )
        logits, labels = model.eval()(images[test.ids]).detach(), torch.tensor(test.labels).long()
        assert epoch.train_loss == pytest.approx(total / 100, rel=1e-3)
        assert epoch.train_accuracy == right.item() / 100
        np.testing.assert_allclose(
            epoch.test.losses, cross_entropy(logits, labels, reduction="none"), rtol=1e-3
        )
        np.testing.assert_array_equal(epoch.test.predicted, logits.argmax(dim=1))
        np.testing.assert_array_equal(epoch.test.correct, logits.argmax(dim=1) == labels)


@pytest.mark.parametrize("last", [1, 15])
def test_a_small_last_batch_is_normalised_in_a_full_batch_and_weighs_what_its_samples_do(last):
    plan = plan_of(batch_size=32, momentum=0.0, weight_decay=0.0)
    trainer = prepare(plan, made_up())
    module, expected = trainer.module, copy.deepcopy(trainer.module.model)
    indices = module.indices(np.arange(32 + last), 0)
    step = Step(module, plan.recipe, trainer.hardware)
    losses = step.train_segment(indices)
    assert (step.updates, len(losses)) == (2, 32 + last)

    plain, total = torch.optim.SGD(expected.parameters(), plan.recipe.lr), 0
    for rows, counted in [(indices[:32], 32), (indices[-32:], last)]:
        inputs, labels = module.batch(rows)
        loss = cross_entropy(expected(inputs), labels, reduction="none")[-counted:].sum()
        plain.zero_grad()
        (loss / 32).backward()
        plain.step()
        total += loss.item()
    torch.testing.assert_close(module.model.state_dict(), expected.state_dict())
    assert step.take_totals()[0] == pytest.approx(total) == losses.sum().item()


@pytest.mark.parametrize("seed", range(3))
def test_a_last_batch_of_one_does_not_spoil_learning(seed):
    last = run(plan_of(seed=seed, epochs=5, lr=0.1), made_up(train=97, test=100)).epochs[-1]
    assert last.updates == 5 * 7
    assert last.test.correct.mean() > 0.9


def test_an_epoch_of_one_sample_trains():
    diary = run(plan_of(plan={"order": (1, 2, 3), "random_bins": True}), made_up(train=3))
    assert [(epoch.samples, epoch.updates) for epoch in diary.epochs] == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"momentum": 0.0},
        {"optimizer": "adamw", "lr": 1e-3},
        {"dropout": 0.3, "augment": "crop-flip"},
        {"role": "teacher", "dropout": 0.2, "plan": {"folds": 3, "fold": 1}},
        {"plan": {"order": (1, 2, 3), "random_bins": True, "budget": "steps", "restarts": 3}},
    ],
    ids=str,
)
def test_a_resumed_run_ends_exactly_as_an_uninterrupted_one(recipe, tmp_path):
    plan, splits = plan_of(**recipe), made_up()
    whole = run(plan, splits, folder=tmp_path)
    for done in (1, 2):
        resumed = run(plan, splits, resume=tmp_path / f"{done}.safetensors")
        assert [epoch.number for epoch in resumed.epochs] == list(range(done + 1, 4))
        assert_same_ending(whole, resumed)


def test_fine_tuning_starts_from_the_pretrained_weights_and_resumes_exactly(tmp_path):
    plan = plan_of(model="timm/resnet18.a1_in1k", epochs=2, lr=0.01, input_size=16)
    splits = made_up(train=16, test=4, shape=(8, 8, 1))
    one, other = (prepare(replace(plan, seed=seed), splits).module for seed in (0, 1))
    torch.testing.assert_close(one.model.body.state_dict(), other.model.body.state_dict())
    assert not torch.equal(one.model.head.weight, other.model.head.weight)
    inputs, test = next(one.batches("test"))[0], splits["test"]
    np.testing.assert_allclose(inputs[:, 0], test.inputs[test.ids, ..., 0] / 255, rtol=1e-6)

    whole = run(plan, splits, folder=tmp_path)
    assert not torch.equal(
        whole.weights["body.network.conv1.weight"], one.model.body.network.conv1.weight
    )
    assert_same_ending(whole, run(plan, splits, resume=tmp_path / "1.safetensors"))


def test_watching_a_teacher_does_not_change_its_training():
    plan, splits = plan_of("teacher", dropout=0.2), made_up()
    trainer, unwatched = prepare(plan, splits), Diary(None, None, {})
    trainer.fit(unwatched)
    weights = trainer.module.model.state_dict()
    torch.testing.assert_close(run(plan, splits).weights, weights, rtol=0, atol=0)


def test_steps_in_bfloat16_learn_and_keep_their_weights_in_float32(monkeypatch):
    plan, splits = plan_of(epochs=6, optimizer="adamw", lr=3e-3), made_up()
    exact = run(plan, splits)
    monkeypatch.setattr(Hardware, "mixed_precision", True)
    mixed = run(plan, splits)
    assert mixed.epochs[0].train_loss != exact.epochs[0].train_loss
    assert mixed.epochs[0].train_loss == pytest.approx(exact.epochs[0].train_loss, rel=0.1)
    assert mixed.epochs[-1].test.correct.mean() > 0.9
    assert torch.bfloat16 not in {weight.dtype for weight in mixed.weights.values()}


def test_a_loss_that_is_no_number_ends_the_run_before_its_epoch_is_reported():
    diary = Diary(None, None, {})
    with pytest.raises(DivergedError, match="NaN or infinite in epoch 1"):
        prepare(plan_of(lr=1e30), made_up()).fit(diary)
    assert diary.epochs == []


def test_a_device_that_is_absent_is_refused():
    with pytest.raises(InputError, match="no device “cuda:99”"):
        Hardware.find("cuda:99")


@pytest.mark.parametrize("room", [0, 9 * CLASSES])
def test_a_teacher_finds_the_same_whether_or_not_its_test_logits_are_kept(monkeypatch, room):
    monkeypatch.setitem(images.EVALUATION_PIXELS, "cpu", 1)
    kept = run(plan_of("teacher"), made_up())
    monkeypatch.setattr(loop, "MOST_KEPT_LOGITS", room)
    assert kept.state["test"].any()
    assert_same_ending(kept, run(plan_of("teacher"), made_up()))
