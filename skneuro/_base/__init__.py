"""What every estimator shares: saved form, input, views, and the per-subject map."""
