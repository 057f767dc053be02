"""Rules with a cited guarantee, from probabilities and labels to sets, decisions and audits."""
