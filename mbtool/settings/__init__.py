"""Training recipes: their fields, their presets and users' changes. No TensorFlow here."""
