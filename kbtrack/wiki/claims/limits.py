"""What one claim may cost. docs/claims.md states these."""

LENGTH = 10_000
DEPTH = 40
LOOPS = 8
"""The `for` clauses of one generator."""
NUMBER = 10**15
OPERAND = 4_096
"""The N of `FACT % N` in a condition."""
TERMS = 4
"""The calculations in a condition that no gate has."""
STEPS = 200_000
"""Parts evaluated, and items built or compared."""
QUESTIONS = 400
"""Different calls that need the solver, a run of a selector or the source."""
QUESTION_LENGTH = 250
"""A call counts once more for each so many characters of its arguments."""
CLOSURE_WEIGHT = 40
"""How many questions an `unchanged` counts as."""
DEFINITIONS = 3_000
"""What `unchanged` follows from one definition."""
