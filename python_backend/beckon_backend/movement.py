"""Moving gestures: the motion head reads each trail, and feeds its gate and its activation."""

import math
from collections.abc import Sequence

import numpy as np

from beckon_backend.activation import Activation, Firing, odds_of, reweighing
from beckon_backend.driver import Call, Task
from beckon_backend.gate import Gate
from beckon_backend.manifest import HEAD, StreamingManifest, Taught
from beckon_backend.picture import Floats
from beckon_backend.precedence import Precedence
from beckon_backend.pursuit import Pursuit
from beckon_backend.recent import AGES_S, FROM_TRAIL, PRESENT, Shapes

_BESIDE_IN_HANDS, _BESIDE_LOST_IN_HANDS = 3.2, 4.5
"""A hand that was lost on the move has gone on from where it was last seen."""
_LESSER, _ALIKE = 0.75, 0.9
"""Shares of another track's belief."""
_ECHOES_FOR_S = 1.0
_MOVED_HANDS, _MOVED_WITHIN_S = 0.3, 0.8
_READ_ABOVE = 0.45
_VOUCHED_ODDS = 6.0
"""Of a taught gesture, once the head has named a built-in one that it overlaps."""
_UNVOUCHED_ODDS = 0.02
"""Of one that is a kind of built-in gesture, while the head sees nothing of that."""
_SUREST = 0.985
"""Ten examples warrant no more, and certainty would outweigh any doubt."""
_READ_LOWERED_S = 0.6
"""A wide circle ends with the arm hanging."""


class Movement:
    """One hand's pursuit, gate and activation."""

    def __init__(self, manifest: StreamingManifest, pursuit: Pursuit) -> None:
        self.pursuit = pursuit
        self.gate = Gate(manifest.motion.gate)
        self.activation = Activation(manifest.motion.activation)
        self.shapes, self.precedence = Shapes(), Precedence(manifest)
        self._fired, self._fired_s, self._fired_belief = -1, -math.inf, 0.0

    def resume(self, time_s: float) -> None:
        self.pursuit.resume(time_s)
        self.shapes = Shapes()
        self.precedence.release()
        if self.activation.has_fired:
            self.gate.reopen(time_s)

    def wants_reading(self, time_s: float) -> bool:
        return self.gate.is_open or self.is_on_the_move(time_s) or self.shapes.has_changed(time_s)

    def is_on_the_move(self, time_s: float) -> bool:
        pursuit = self.pursuit
        is_hand = pursuit.belief > _READ_ABOVE and pursuit.raised_s > time_s - _READ_LOWERED_S
        is_news = pursuit.trail.last.time_s == time_s and pursuit.is_stirring(time_s)
        return is_hand and is_news and pursuit.trail.strayed(_MOVED_WITHIN_S) > _MOVED_HANDS

    def outshines(self, other: "Movement") -> bool:
        """Whether the other is most likely this hand's elbow, or its shadow."""
        return self._is_beside(other) and other.pursuit.belief < _LESSER * self.pursuit.belief

    def is_echoed_by(self, other: "Movement", firing: Firing, time_s: float) -> bool:
        """A person's two hands, or a hand and its elbow, that gesture together mean it once."""
        is_recent = self.activation.has_fired or time_s - self._fired_s < _ECHOES_FOR_S
        is_same = firing.label == self._fired or other.pursuit.belief < self._fired_belief * _ALIKE
        is_same |= self.precedence.outranks(self._fired, firing.label)
        return is_recent and is_same and self._is_beside(other)

    def _is_beside(self, other: "Movement") -> bool:
        own, its = self.pursuit.box, other.pursuit.box
        reach = _BESIDE_LOST_IN_HANDS if self.pursuit.is_lost else _BESIDE_IN_HANDS
        is_near = own.distance(its) < reach * max(own.size, its.size)
        # Hands of very different sizes are at different distances, and so are different people's.
        return other is not self and is_near and own.is_about_as_large(its, within=3)

    def update(self, time_s: float, step_s: float, scores: Floats, age_s: float) -> Firing | None:
        """`age_s` is how long ago the head thinks that the gesture began."""
        if self.precedence.overrules(scores, self.activation.leader):
            if self.activation.has_fired:
                self.precedence.hush(time_s)
            self.activation.reset()
        firing = None
        if not self.gate.update(time_s, 1.0 if self.precedence.waiting else float(scores.sum())):
            firing = self.activation.end()
        elif not self.gate.is_missing:
            firing = self.activation.update(time_s, step_s, scores)
        if firing:
            began_s = max(time_s - age_s, self.pursuit.born_s)
            firing = firing._replace(start_s=min(began_s, firing.start_s))
        if firing := self.precedence.settle(time_s, firing):
            self._fired, self._fired_s = firing.label, time_s
            self._fired_belief = self.pursuit.belief
        return firing


class MotionReader:
    def __init__(self, manifest: StreamingManifest, sensitivity: float) -> None:
        motion = manifest.motion
        self._ages_s = np.arange(motion.steps, -1, -1) / motion.step_hz
        self._odds, self._outshone_odds = odds_of(sensitivity), manifest.search.outshone_odds
        self._priors = np.array([motion.odds.get(name or "", 1.0) for name in motion.classes])
        self._labels, self._to_labels = manifest.labels, manifest.to_labels(motion.classes)
        self._learnt, self._taught = manifest.learnt, (manifest.taught or Taught()).moves
        self._taught_to_labels = manifest.to_labels(move.label for move in self._taught)

    def read(
        self, movements: Sequence[Movement], frame: tuple[int, int], time_s: float, step_s: float
    ) -> Task[list[Firing | None]]:
        """What each of `movements` fires, if anything. Only those that stir are read."""
        firings: dict[Movement, Firing] = {}
        if due := [movement for movement in movements if movement.wants_reading(time_s)]:
            readings = [self._readings(movement.pursuit, frame) for movement in due]
            classes, ages = yield Call(HEAD, np.concatenate(readings))
            classes = classes * self._priors
            all_scores, first = classes / classes.sum(axis=1, keepdims=True) @ self._to_labels, 0
            for movement, trails in zip(due, readings, strict=True):
                best = first + int(all_scores[first : first + len(trails)].sum(axis=1).argmax())
                scores, age, first = all_scores[best], ages[best], first + len(trails)
                is_outshone = any(other.outshines(movement) for other in due)
                odds = self._odds * (self._outshone_odds if is_outshone else 1)
                trust, age_s = movement.pursuit.odds(time_s), float(age[0])
                weighed = scores * reweighing(float(scores.sum()), odds * trust)
                if self._learnt.moves or self._learnt.move_veto:
                    # The head has nothing to say of a hand that is read only for its shape.
                    weighed *= movement.gate.is_open or movement.is_on_the_move(time_s)
                    weighed, age_s = self._as_taught(movement, frame, weighed, age_s, odds)
                firing = movement.update(time_s, step_s, weighed, age_s)
                # What is held back is checked too, since the hand that it echoes may soon be gone.
                own = firing or movement.precedence.waiting
                if own and any(other.is_echoed_by(movement, own, time_s) for other in movements):
                    movement.precedence.release()
                elif firing:
                    firings[movement] = firing
        return [firings.get(movement) for movement in movements]

    def _as_taught(
        self, movement: Movement, frame: tuple[int, int], scores: Floats, age_s: float, odds: float
    ) -> tuple[Floats, float]:
        """The head's scores and age, unless a veto lowers or a taught gesture replaces them."""
        trail = movement.pursuit.trail
        path = trail.describe(AGES_S, frame)[:, FROM_TRAIL]
        shapes = movement.shapes.at(trail.last.time_s - AGES_S[1:], self._learnt.outline_size)
        steps = np.concatenate([path, shapes * path[:, PRESENT, None]], axis=1)
        shares = self._learnt.judge_moves(steps[None])[0]
        left, taught = min(float(shares.sum()), 1), shares[1:]
        if taught.any():
            likeliest = self._taught[int(taught.argmax())]
            trust = movement.pursuit.trust(likeliest.trusted_belief)
            if likeliest.is_a and not movement.gate.is_open:
                trust *= min(scores[self._labels.index(likeliest.is_a)] + _UNVOUCHED_ODDS, 1)
            odds *= _VOUCHED_ODDS if movement.precedence.waiting else trust
            taught = taught * _SUREST
            taught *= reweighing(float(taught.sum()), odds)
            # One or the other: were they to share the score, neither would lead enough to fire.
            if taught.sum() > 0.5:
                return taught @ self._taught_to_labels, likeliest.lasts_s
        return scores * left, age_s

    def _readings(self, pursuit: Pursuit, frame: tuple[int, int]) -> Floats:
        """Its trail; and if it has lately rested, the same without what came before the rest."""
        trail = pursuit.trail.describe(self._ages_s, frame)
        is_since = self._ages_s[1:] <= pursuit.trail.last.time_s - pursuit.afresh_s
        return trail[None] if is_since.all() else np.stack([trail, trail * is_since[:, None]])
