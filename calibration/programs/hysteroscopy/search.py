"""Search the published ranges for the detector's settings."""

from dataclasses import replace
from pathlib import Path
from statistics import mean

import optuna
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from endoscore.calibration.programs.hysteroscopy.batches import Tuning
from endoscore.calibration.programs.hysteroscopy.train import Trainer
from endoscore.calibration.training.cluster import processes
from endoscore.calibration.training.loop import TrainingConfig
from endoscore.console import Stage
from endoscore.errors import InputError

REPEATS = 3


def _suggested(trial: optuna.Trial) -> Tuning:
    return Tuning(
        trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
        trial.suggest_float("proposal_weight", 0, 1),
        trial.suggest_float("head_weight", 0, 1),
        trial.suggest_categorical("rois", (32, 64, 128, 256, 512)),
        trial.suggest_float("brightness", 0, 1),
        trial.suggest_float("contrast", 0, 1),
        trial.suggest_float("repeat_threshold", 0.1, 1),
    )


def search(
    trainer: Trainer, config: TrainingConfig, trials: int, seconds: float, state: Path, stage: Stage
) -> Tuning:
    """Return the settings with the best mean validation F1. `state` outlasts a kill."""
    if processes() > 1:
        raise InputError("a search runs in one process. Leave out torchrun, or --search.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    state.parent.mkdir(parents=True, exist_ok=True)
    study = optuna.create_study(
        storage=optuna.storages.JournalStorage(JournalFileBackend(f"{state}.search")),
        sampler=optuna.samplers.TPESampler(),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=2),
        study_name="detector",
        direction="maximize",
        load_if_exists=True,
    )
    for killed in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(killed.number, state=TrialState.FAIL)
        study.enqueue_trial(killed.params)
    if not study.trials:
        study.enqueue_trial(vars(Tuning()))  # so that the search never does worse than none

    def finished() -> int:
        return len(study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED]))

    def objective(trial: optuna.Trial) -> float:
        tuning = _suggested(trial)
        scores = []
        for repeat in range(REPEATS):
            run = replace(config, seed=config.seed + repeat, seconds=seconds / trials / REPEATS)
            progress = stage(f"Trial {finished() + 1} of {trials}, run {repeat + 1}")
            scores.append(trainer.validate(trainer.fit(run, tuning, progress)))
            trial.report(mean(scores), repeat + 1)
            if repeat + 1 < REPEATS and trial.should_prune():
                raise optuna.TrialPruned
        return mean(scores)

    study.optimize(objective, max(trials - finished(), 0))
    return Tuning(**study.best_params)
