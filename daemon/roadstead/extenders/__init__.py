"""Internal. Puts the engine's questions to kube-scheduler's HTTP extenders."""

from roadstead.extenders.asking import Extenders, ask_all

__all__ = ["Extenders", "ask_all"]
