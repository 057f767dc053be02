"""Learn scikit-learn's handwritten digits from five examples each, with no training."""

from sklearn.datasets import load_digits

from mbtool.inference import Prediction, load

digits = load_digits()
images, labels = digits.images / 16, digits.target.astype(str)
support = {label: images[labels == label][:5] for label in set(labels)}

classifier = load("builtin:characters").adapt(support, coverage=0.9)
answers = [each for each in classifier.predict(images[-200:]) if isinstance(each, Prediction)]

correct = sum(each.label == label for each, label in zip(answers, labels[-200:], strict=True))
least_sure = min(answers, key=lambda each: each.confidence)
print(f"Accuracy: {correct / len(answers):.0%}")
print(f"Least sure of image {least_sure.path}, which may be {' or '.join(least_sure.set)}")
