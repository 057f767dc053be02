"""Answer mbtool's episodes with a scikit-learn model. It needs nothing of mbtool itself.

mbtool episodes digits --episodes 100 --out episodes.npz
python examples/score_sklearn.py episodes.npz predictions.npz
mbtool import predictions.npz --name logistic
mbtool eval logistic
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

episodes_file, predictions_file = sys.argv[1:]
episodes = np.load(episodes_file)
images = episodes["images"]
features = normalize(images.reshape(len(images), -1).astype(np.float32))

probabilities = []
for support, labels, queries in zip(
    episodes["support_index"], episodes["support_label"], episodes["query_index"], strict=True
):
    present = support >= 0  # smaller support sets are padded with -1
    model = LogisticRegression(C=100, class_weight="balanced", max_iter=500)
    model.fit(features[support[present]], labels[present])
    probabilities.append(model.predict_proba(features[queries]))

np.savez(predictions_file, id=episodes["id"], probabilities=probabilities)
