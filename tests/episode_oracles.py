"""A design's episodes one at a time, and slow loops over them with scikit-learn."""

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances

from shotcast.research.episodes.sampling import blocks


def episodes(design):
    """Yield each episode's support rows [ways, shots] and a list of each class's query rows."""
    for block in blocks(design):
        for lanes, turn, support in zip(block.members, block.rounds, block.support_rows, strict=True):
            yield support, [block.window_rows[lane][block.asked[lane, turn]] for lane in lanes]


def scores(head, support, labels, queries):
    centres = np.array([support[labels == label].mean(axis=0) for label in np.unique(labels)])
    if head.name == "ncc":
        return -euclidean_distances(queries, centres)
    if head.name == "cosine":
        return cosine_similarity(queries, centres)
    if head.name == "ridge":
        model = Ridge(alpha=head.alpha * len(support) ** 0.5, fit_intercept=False)
        return model.fit(support, np.eye(len(centres))[labels]).predict(queries)
    # With two classes scikit-learn keeps one weight vector, the difference of our two, which halves the penalty.
    strength = (1 + (len(centres) == 2)) / (head.alpha * support.var(axis=0).sum())
    return LogisticRegression(C=strength, tol=1e-9, max_iter=10_000).fit(support, labels).predict_proba(queries)


def accuracies(features, design, head):
    found = []
    for support, queries in episodes(design):
        labels = np.repeat(np.arange(design.ways), design.shots)
        answers = np.repeat(np.arange(design.ways), [len(rows) for rows in queries])
        hits = scores(head, features[support.ravel()], labels, features[np.concatenate(queries)]).argmax(1) == answers
        found.append(np.mean([hits[answers == label].mean() for label in np.unique(answers)]))
    return np.array(found)
