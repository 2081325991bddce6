"""Implication and equivalence between conditions, with an example where they fail."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.formulas import Formulas, every, negation
from kbtrack.conditions.notation import PLATFORMS

__all__ = ["Case", "Condition", "Problem", "counterexample", "difference", "same_text"]
_EFFORT = 3_000_000
"""Z3's resource limit. Unlike a time-out, it gives the same answer on every machine."""
_MOST_TESTS = 24
_USUAL_CAPABILITIES = (80, 90, 100, 120, 89, 86, 75, 103, 121, 110, 70)
_USUAL_GFX = ("gfx942", "gfx950", "gfx90a", "gfx1100", "gfx1201")


class Case(NamedTuple):
    """Whether there is a machine and a layer as asked. None if that rests on an unknown."""

    exists: bool | None
    device: str = ""
    facts: tuple[str, ...] = ()
    """What else the example rests on, in words."""

    @property
    def example(self) -> str:
        return self.device + (f" with {', '.join(self.facts)}" if self.facts else "")


class Problem(Formulas):
    """One question about conditions."""

    def _solver(self, formulas: Sequence[Any]) -> Any:
        solver = self.z3.SimpleSolver()
        solver.set("rlimit", _EFFORT)
        solver.add(every([*formulas, self._background()]))
        return solver

    def possible(self, *formulas: Any) -> bool | None:
        """Whether they can hold together, with unknowns free to take any value."""
        result = self._solver(formulas).check()
        return None if result == self.z3.unknown else bool(result == self.z3.sat)

    def possible_with(self, condition: Condition, others: Iterable[Condition]) -> list[bool]:
        """For each of the others. One solver serves all, since setting one up is the main cost."""
        formulas = [self.formula(other) for other in others]
        solver = self._solver([self.formula(condition)])
        return [solver.check(formula) != self.z3.unsat for formula in formulas]

    def exists(self, *formulas: Any) -> bool | None:
        """As `find`, which only unknowns make it pay for an example."""
        return self.find(formulas, {}).exists if self._vague else self.possible(*formulas)

    def find(self, formulas: Sequence[Any], show: Mapping[str, Any]) -> Case:
        """A case in which the formulas hold, whatever the unknowns are. `show` names the tests
        whose outcome the example should give."""
        z3, solver = self.z3, self._solver(formulas)
        result = solver.check()
        if result != z3.sat:
            return Case(False if result == z3.unsat else None)
        whole, flags = z3.And(list(formulas)), [v for v in self._vague.values() if z3.is_bool(v)]
        for setting in (True, False) if flags else ():
            # Steer towards a case that doesn't need the unknowns to come out one way.
            wish = z3.substitute(whole, *((flag, z3.BoolVal(setting)) for flag in flags))
            if solver.check(wish) == z3.sat:
                solver.add(wish)
        model = self._plainest(solver)
        if model is None:
            return Case(None)
        certain = self._is_certain(whole, model)
        # Each test costs a question, and an example that is long or uncertain helps nobody.
        explained = len(show) <= (_MOST_TESTS if certain else _MOST_TESTS // 4)
        needed = self._needed(whole, model, show) if explained else {}
        return Case(certain or None, *self._example(model, needed))

    def _plainest(self, solver: Any) -> Any:
        """Prefer hardware that people have, default settings, and layers of a real size."""
        z3 = self.z3
        usual = [self.on_capability(capability) for capability in _USUAL_CAPABILITIES]
        modern = z3.And(self.on(["cuda"]), self._capability >= 50, self._capability % 10 == 0)
        groups = [[*usual, z3.Not(self.on(["cuda"])), modern], [self.defaults()]]
        groups.append([self._is("gfx", repr(name)) for name in _USUAL_GFX if name in self._gfx])
        groups += [[n == 4096, n >= 64] for text, n in self._numbers.items() if "shape[" in text]
        groups += [[n == 128] for text, n in self._numbers.items() if text.endswith("group_size")]
        model = solver.model() if solver.check() == z3.sat else None
        for wishes in groups:
            for wish in wishes:
                if model is not None and z3.is_true(model.eval(wish, True)):
                    solver.add(wish)
                    break
                if solver.check(wish) == z3.sat:
                    model = solver.model()
                    solver.add(wish)
                    break
        return model

    def _needed(self, whole: Any, model: Any, show: Mapping[str, Any]) -> dict[str, Any]:
        """Leave out the tests whose outcome the example doesn't rest on."""
        device = [v == model.eval(v, True) for v in (self._platform, self._capability)]
        solver = self._solver([whole, *device])
        holds = {text: self.z3.is_true(model.eval(test, True)) for text, test in show.items()}
        state = {text: test if holds[text] else negation(test) for text, test in show.items()}
        needed = {}
        for text, test in show.items():
            flipped = {**state, text: negation(state[text])}
            if solver.check(every([*flipped.values()])) == self.z3.sat:
                state = flipped
            else:
                needed[text] = test
        return needed

    def _is_certain(self, whole: Any, model: Any) -> bool:
        """Whether the example stands for every value of the unknowns."""
        if not self._vague:
            return True
        model.eval(whole, True)  # Gives a value to the variables that the model left free.
        vague = {variable.decl().get_id() for variable in self._vague.values()}
        known = [d() for d in model.decls() if d.arity() == 0 and d.get_id() not in vague]
        fixed = [variable == model.eval(variable, True) for variable in known]
        return self.possible(*fixed, self.z3.Not(whole)) is False

    def _example(self, model: Any, show: Mapping[str, Any]) -> tuple[str, tuple[str, ...]]:
        def value(expression: Any) -> Any:
            return model.eval(expression, True)

        names = {index: label for label, index in self._labels.items()}
        device = PLATFORMS[value(self._platform).as_long()]
        if device == "cuda":
            device = f"sm{value(self._capability)}"
        elif device == "rocm":
            device = names[value(self._choice("gfx")).as_long()].strip("'")
        facts: dict[str, str] = {}
        for text, test in show.items():
            subject, equals, label = text.partition(" == ")
            numbers = [name for name in self._numbers if name in text and name not in self._vague]
            holds = self.z3.is_true(value(test))
            if numbers:
                facts.update({n: f"{n} = {value(self._numbers[n])}" for n in numbers})
            elif subject.startswith("env("):
                setting = names.get(value(self._choice(subject)).as_long(), "something else")
                name = subject.split("'")[1]  # A default may follow it.
                facts[subject] = f"{name} {'unset' if setting == 'None' else '= ' + setting}"
            elif equals and subject != "gfx" and "capability" not in text:
                known = names.get(value(self._choice(subject)).as_long())
                own = label if holds else known if known in self._choices[subject] else None
                if own or subject not in facts:
                    facts[subject] = f"{subject} = {own}" if own else f"another {subject}"
            elif not equals and "capability" not in text:
                facts[text] = text if holds else f"not {text}"
        shown = [fact.replace("layer.", "") for fact in facts.values()][:4]
        return device, tuple(shown)


def difference(
    first: Condition,
    second: Condition,
    platforms: Iterable[str] = PLATFORMS,
    agreeing: Iterable[tuple[Condition, Condition]] = (),
    differing: Iterable[tuple[Condition, Condition]] = (),
) -> Case:
    """A case that tells two conditions apart, among those where other pairs agree or differ."""
    if same_text(first, second):
        return Case(False)
    problem = Problem({**first.vocabulary.gfx, **second.vocabulary.gfx})
    formulas = [problem.formula(first) != problem.formula(second), problem.on(platforms)]
    formulas += [problem.formula(a) == problem.formula(b) for a, b in agreeing]
    formulas += [problem.formula(a) != problem.formula(b) for a, b in differing]
    ours, theirs = problem.tests(first), problem.tests(second)
    show = {
        text: test
        for text, test in {**ours, **theirs}.items()
        if (text in ours) != (text in theirs)
    }
    return problem.find(formulas, show)


def same_text(first: Condition, second: Condition) -> bool:
    """Equal to the letter, the meaning of the names included. It needs no solver."""
    ours, theirs = first.vocabulary, second.vocabulary
    if first.text != second.text:
        return False
    tables = (ours.predicates, theirs.predicates), (ours.values, theirs.values)
    differing = {
        name for a, b in tables if a != b for name in {*a, *b} if a.get(name) != b.get(name)
    }
    # Listing the terms is slow, and few conditions hold such a name at all.
    return not any(name in first.text and name in first.terms for name in differing)


def counterexample(premise: Condition, conclusion: Condition) -> Case:
    """A case where the premise holds and the conclusion does not."""
    problem = Problem(premise.vocabulary.gfx)
    formulas = [problem.formula(premise), problem.z3.Not(problem.formula(conclusion))]
    return problem.find(formulas, problem.tests(conclusion))
