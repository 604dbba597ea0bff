"""The count-based learners: `smoothed`, and `exact`, which solves for the table that TD(λ) converges to."""
