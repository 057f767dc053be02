"""From a source of images to stored episodes."""
