"""From the core's fit to that of the exact smoothers, or back to the core's if there is none.

Local regression minimises nothing, so with narrow windows, heavy ties or windows that hold only one
outcome, its equations can have no stable solution. A span that was chosen is then widened, or if
that loses much, the core's spline stands. One that was given is an error.
"""

from dataclasses import replace

import numpy as np

from ...kernels._jit import Floats
from ..rowwise import in_parallel
from ..scoring import MOST_STEPS, Scored, WeightedFit, Working, local_scoring
from .backfit import Backfit
from .fit import CURRENT, Core
from .refinable import Refinable
from .reml import FREE_SHARE

_LAST_STEP, _STEPS_IF_CHOSEN, _STEPS_IN_ALL = 1e-7, 32, 45  # Of local scoring.
_TOLERANCE, _FAILURE = 1e-10, 1e-6  # Of backfitting, for a response of a size near 1.
_SOFT_FAILURE = 1e-2
_RUNAWAY = 4.0  # How far a chosen curve may leave twice the range of its spline, on the link scale.
_AMPLIFIED = 1.25  # The variance of the fit over what its df should allow.
_STEPS_IF_SOUND = 14
_SAME_LAM = 2.0
_LIGHT = 0.05  # Of the mean weight. Changes in lighter rows do not slow backfitting.
_MUCH_WORSE = 1.25  # In deviance.
_NO_STATE: Floats = np.empty(0)


class Unstable(Exception):
    """With a measure of each exact term's part in it."""

    def __init__(self, blame: Floats) -> None:
        self.blame = np.nan_to_num(blame, nan=np.inf)


class Refinement:
    """The last stage of a fit. `notes` say where it fell short of what was asked for."""

    backfit: Backfit

    def __init__(self, core: Core, is_settled: bool = False) -> None:
        """If the smoothness `is_settled`, it has had a stable fit before."""
        self.core, self._is_settled = core, is_settled
        self.terms = [block for block in core.blocks if isinstance(block, Refinable)]
        self._is_local = np.array([not term.is_penalised for term in self.terms], bool)
        self._is_watched = self._is_local & np.array([t.is_chosen for t in self.terms], bool)
        self._is_watched &= not is_settled
        self.notes: list[str] = []

    def run(self, rough: Scored) -> tuple[Scored, list[Floats], Backfit | None]:
        """The fit, its states in the core, and its exact parts if it has any."""
        core = self.core
        # Backfitting fails under the weights at a bound, and so do windows where a fit runs away.
        is_running = not (rough.converged or core.is_soft) and rough.diverging.any()
        for term in self.terms:
            if term.is_chosen and (rough.is_by_newton or (is_running and not term.is_penalised)):
                term.stay_coarse()
        if any(term.is_exact for term in self.terms) and (scored := self._refine(rough)):
            states, backfit = self.backfit.states(core.system), self.backfit
        else:
            scored, backfit = core.finish(rough), None
            states = core.states(scored)
            if not scored.converged:  # The fault is then not backfitting's.
                self.notes.clear()
        is_open = core.blocks == self.terms and all(term.is_chosen for term in self.terms)
        if is_open and not scored.converged and core.is_worse_than_linear(scored):
            states = core.states(scored := core.take_linear())
        if core.is_soft:  # The prior must not hide separation from the user.
            scored = replace(scored, diverging=core.linear.diverging)
        return scored, states, backfit

    def _refine(self, rough: Scored) -> Scored | None:
        """None if the terms have to stay coarse."""
        core, terms = self.core, self.terms
        self.backfit = Backfit(core.system, core.bar)
        lams, self._eta = [term.lams for term in terms], rough.eta
        self.backfit.restart(first := core.states(rough))
        self._ranges = np.ptp(self.backfit.parts, axis=1) if self._is_local.any() else None
        # Where the coarse spaces fall short, each term chooses for itself: once to take the
        # signal that they missed out of the residuals, and once more without it.
        count = sum(term.is_rough for term in terms)
        on_their_own = count == 1 or (count > 1 and core.family.is_linear)
        if not self._is_settled:
            self._settle(rough, on_their_own)
        blame, self._steps, is_widened = np.zeros(len(terms)), 0, False
        while not (self._is_local.any() and not core.is_soft and core.is_separated):
            try:
                scored = self._score(rough)
                if on_their_own:
                    on_their_own = False
                    if self._settle(scored, True):
                        scored = self._score(scored)
                if is_widened and self._loses_much(scored, rough):
                    break
                return scored
            except Unstable as error:
                blame = error.blame
            if self._steps > _STEPS_IN_ALL or not self._relax(blame):
                break
            self.backfit.restart(first)
            is_widened = True
        self._give_up(blame, lams)
        return None

    def _loses_much(self, scored: Scored, rough: Scored) -> bool:
        found, least = (self.core.observed.deviance(rough.family, s.eta) for s in (scored, rough))
        return found > _MUCH_WORSE * least and all(term.is_chosen for term in self.terms)

    def _settle(self, scored: Scored, on_their_own: bool) -> bool:
        """Fix the smoothness of the terms that were free, and say if any has changed."""
        core, system, has_changed = self.core, self.core.system, False
        is_lone = core.family.is_linear and (len(core.q), len(core.blocks)) == (2, 1)
        for term, part in zip(self.terms, self.backfit.parts, strict=True):
            if not (term.is_free or (term.is_chosen and term.is_penalised)):
                continue
            trace = term.lines + float(term.shrinkage.sum())
            is_own = on_their_own or (is_lone and term.is_penalised)
            if is_own and term.inflation == 1 and not term.is_restrained and len(term.x) == 1:
                most_df = core.rows / (1 if is_lone else 2 * len(core.blocks))
                if not on_their_own:
                    most_df = max(FREE_SHARE * core.rows, trace)
                partial = core.leftover(scored).residual + part
                lams, trace = term.lams, term.choose(partial, system.weights, most_df)
                if term.is_free or not lams[0] / _SAME_LAM <= term.lam <= lams[0] * _SAME_LAM:
                    term.settle(trace, core.family.is_linear)
                    has_changed = True
                else:
                    term.lams = lams
            elif term.is_free:
                term.settle(trace, False)
        return has_changed

    def _score(self, start: Scored) -> Scored:
        core = self.core
        self._unit, self._is_checked, self._first_step = start.unit, False, self._steps
        start, most = replace(start, state=_NO_STATE), MOST_STEPS
        if any(term.is_chosen for term in self.terms) and not self._is_settled:
            most = _STEPS_IF_CHOSEN
        scored = local_scoring(start.family, core.response, self._step, _LAST_STEP, start, most)
        failure = _SOFT_FAILURE if core.is_soft else _FAILURE
        self._eta = scored.eta
        if not (scored.converged and self.backfit.errors.max() < failure * self._unit):
            raise Unstable(self.backfit.errors)
        # Local regression is no projection, so a given span may trail the line by two rows' worth.
        has_span = any(not (term.is_penalised or term.is_chosen) for term in self.terms)
        slack = 0.005 + 2.0 * has_span / scored.eta.size
        if self._is_local.any() and core.is_worse_than_linear(scored, slack):
            raise Unstable(self.backfit.parts.std(axis=1))
        if core.harden(scored):
            return self._score(scored)
        core.catch_up()
        return scored

    def _step(self, working: Working) -> WeightedFit:
        core, backfit, (z, weights, _) = self.core, self.backfit, working
        core.working, self._steps = working, self._steps + 1
        if core.refresh(weights, CURRENT if core.is_costly else 0.1, _LIGHT):
            core.system.aim()
        in_parallel(lambda j: self.terms[j].prepare(weights), *backfit.parts.shape)
        core.system.couple()
        if self._is_local.any() and not self._is_checked:
            self._check_amplification()
        # While the weights still move, more digits would be wasted.
        share = 0.0 if core.family.is_linear else 0.01
        with np.errstate(all="ignore"):
            is_solved = backfit.solve(core.system, z, weights, _TOLERANCE * self._unit, share)
        if not (is_solved or backfit.errors.max() < _FAILURE * self._unit):
            raise Unstable(backfit.errors)
        if self._ranges is not None:
            excess = (np.ptp(backfit.parts, axis=1) - 2 * self._ranges) * self._is_watched
            if excess.max() > _RUNAWAY * self._unit:
                raise Unstable(excess)
        values = backfit.fitted(core.q)
        if self._steps - self._first_step == _STEPS_IF_SOUND:
            is_moving = np.abs(values - z + working.residual).max() > 0.1 * self._unit
            if is_moving and self._is_watched.any() and not core.linear.diverging.any():
                raise Unstable(backfit.errors)
        return WeightedFit(values, _NO_STATE, core.spent)

    def _check_amplification(self) -> None:
        """Terms that keep more than all of some function can blow up each other's noise."""
        joint, self._is_checked = self.core.system.joint, True
        hat = joint.solver @ joint.gram
        each = np.einsum("ij,ij->i", joint.gram @ hat, joint.solver)
        if not each.sum() < (_AMPLIFIED if self._is_watched.any() else 10.0) * joint.kept.sum() + 1:
            variances = np.einsum("ij,ij->i", hat, joint.solver)
            places = dict(zip(self.core.blocks, self.core.system.places, strict=True))
            raise Unstable(np.array([variances[places[term]].sum() for term in self.terms]))

    def _relax(self, blame: Floats) -> bool:
        """Widen the windows that are most to blame, of those that may be widened."""
        level = None
        for j in np.argsort(-blame):
            if level is not None and blame[j] < level:
                break
            if self.terms[j].relax() and level is None:
                level = 0.5 * blame[j]
        return level is not None

    def _give_up(self, blame: Floats, lams: list[Floats]) -> None:
        given = [j for j, term in enumerate(self.terms) if not term.is_chosen]
        local = [j for j in given if self._is_local[j]]
        family = self.core.family
        if given and family.is_at_edge(self.core.observed.y, self._eta).any():
            raise ValueError(
                f"{self.terms[max(given, key=lambda j: blame[j])].label} has no stable fit with "
                f"the {family.link_name} link: some means reach the edge of their range. Leave out "
                f"its df or span, or use link={family.links[0]!r}."
            )
        # Under complete separation there is no finite fit of any kind, as the user will be told.
        if local and not self.core.is_separated:
            raise ValueError(
                f"{self.terms[max(local, key=lambda j: blame[j])].label} has no stable fit: its "
                "windows hold too little to tell it from the other terms. Widen or leave out its "
                "span, or use s()."
            )
        if given and not local:
            labels = ", ".join(self.terms[j].label for j in given)
            self.notes.append(
                f"Backfitting did not converge for {labels}, so the fit has fewer knots than "
                "distinct values. Other terms can nearly stand in for them; remove some, or make "
                "them smoother."
            )
        for term, own in zip(self.terms, lams, strict=True):
            term.lams = own
            term.stay_coarse()
