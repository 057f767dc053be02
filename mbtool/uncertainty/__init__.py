"""From probabilities and labels to sets, decisions and audits. Arrays only, for any model."""
