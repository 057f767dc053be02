"""What a classifier was taught."""


def labels_of(classifier):
    """The label of each example that teaches, and then of each that is of none of the classes."""
    examples = classifier.predictor.training.examples
    return [examples.labels[row] for row in (*examples.taught, *examples.outsiders)]


def contents_of(classifier):
    """The digest and the class of each example that teaches."""
    examples = classifier.predictor.training.examples
    return [(examples.pool.contents[row], examples.labels[row].name) for row in examples.taught]
