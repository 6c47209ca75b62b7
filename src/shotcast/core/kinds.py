"""Every kind of caveat."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import Literal, TypeAlias

About: TypeAlias = Literal[
    "rows",  # every figure that rests on these rows
    "input",  # how the rows were read or embedded; no figure is in doubt
    "classifier",
    "classes",
    "promise",
    "traffic",
    "forecast",
    "episodes",
    "curves",
    "geometry",
    "bounds",
    "training",
]


class Kind(StrEnum):
    """Each has one meaning, and is about one figure. It equals its name in lower case."""

    about: About
    meaning: str

    def __new__(cls, name: str, about: About = "rows", meaning: str = "") -> Kind:
        kind = str.__new__(cls, name)
        kind._value_, kind.about, kind.meaning = name, about, meaning
        return kind

    NOTE = auto(), "rows", "A plain sentence, from a user or an old file"
    ALIKE_LABELS = auto(), "rows", "Labels differ only in punctuation"
    MISSPELT_LABELS = auto(), "rows", "A rare label is one slip from another"
    PLACEHOLDER_LABEL = auto(), "rows", "A label may stand for no label"
    SEVERAL_LABELS = auto(), "rows", "Cells seem to hold several labels"
    LABELS_GUESSED = auto(), "rows", "The labels' column was not obvious"
    NO_LABELS = auto(), "rows", "No column was taken for labels"
    HEADER_GUESSED = auto(), "rows", "The first line may be a header or a row"
    COLUMNS_LEFT_OUT = auto(), "rows", "Columns that could be features were not used"
    SEVERAL_SERIES = auto(), "rows", "One of several numbered series of columns was used"
    COLUMNS_BY_POSITION = auto(), "rows", "Columns were matched by position, for want of names"
    IDS_UNMATCHED = auto(), "rows", "Some ids are in only one of two tables"
    NESTED_FOLDERS = auto(), "rows", "Several levels of folders name the class"
    ENCODING_ASSUMED = auto(), "rows", "A file is not Unicode"
    IMAGE_DEPTH = auto(), "rows", "Deep images were cut to 8 bits"
    TEXTS_TRUNCATED = auto(), "rows", "Texts are longer than the encoder reads"
    POOLING_ASSUMED = auto(), "rows", "An ONNX model does not say how it pools"
    ENCODER_UNCHECKED = auto(), "rows", "Two sets of features may come from different encoders"
    TRAINING_ROWS = auto(), "rows", "The encoder was trained on these rows"
    COPIES_GROUPED = auto(), "rows", "Copies and near-copies count once"
    COPIES_OF_FITTED_ROWS = auto(), "rows", "Test rows that a stored classifier has seen were left out"
    COPIES_UNCHECKED = auto(), "rows", "A stored classifier does not keep all the rows that it has seen"
    ROUND_MISSING = auto(), "rows", "The sheet of an earlier round was not given"
    GROUPS_SHARE_ITEMS = auto(), "rows", "Copies in many groups count as traffic"
    GROUPS_MISSING = auto(), "rows", "One of several files has no groups"
    UNGROUPED = auto(), "rows", "A repeating column was not taken for groups"
    NEIGHBOURS_ALIKE = auto(), "rows", "Rows in a run are alike, and are left out in blocks"
    LOUD_COLUMNS = auto(), "rows", "A few columns drown the rest"

    FILES_LEFT_OUT = auto(), "input", "A folder holds files that are no examples"
    ROWS_LEFT_OUT = auto(), "input", "Some examples could not be embedded"
    LINES_SKIPPED = auto(), "input", "A table has lines that are no rows"
    UNLABELLED_ROWS = auto(), "input", "Rows with no label were kept as unlabelled"
    LABELS_MERGED = auto(), "input", "Spellings of one label became one"
    LABELS_ARE_CODES = auto(), "input", "Class names have no words to embed"
    LABEL_CORRECTED = auto(), "input", "A later label replaced an earlier one"
    COLUMN_RENAMED = auto(), "input", "The one column of examples has another name"
    JOINED_BY_POSITION = auto(), "input", "Two files were joined row by row"
    SPLITS_POOLED = auto(), "input", "A dataset's splits were read as one"
    SHEETS_UNFINISHED = auto(), "input", "Sheets have blank rows"
    NOT_EMBEDDED = auto(), "input", "Some of a project's rows are still to be embedded"
    POOL_EXHAUSTED = auto(), "input", "Only reserved rows are left to suggest"
    LANDMARKS = auto(), "input", "The kernel stands on a sample of the rows"
    UNLABELLED_UNUSED = auto(), "input", "Unlabelled rows took no part in the fit"
    LAST_LAYER_ONLY = auto(), "input", "The encoder has no inner layers to offer"
    TEXTS_UNREAD = auto(), "input", "The encoder cannot read the script of some texts"
    PROMPT_ASSUMED = auto(), "input", "The model's published prompt was put before each text"
    NOT_RANKED = auto(), "input", "A candidate failed"

    NOT_MEASURED = auto(), "classifier", "No fair row could be scored"
    EQUAL_SHARES = auto(), "classifier", "The rows are balanced, which traffic may not be"
    SHARES_UNMEASURED = auto(), "classifier", "A class with a given share has no scored row"
    ONLY_IN_TEST_ROWS = auto(), "classifier", "A class has no row to fit on"
    DESCRIBED_ONLY = auto(), "classifier", "A class has only its description"
    FEW_ROWS = auto(), "classifier", "Every class is so small that leaving one out reads low"
    SKIPPED_RANDOM_ROWS = auto(), "classifier", "Random rows with no label count as errors"
    SCORED_AS_FIRST_LABELLED = auto(), "classifier", "A label that was changed after a guess is not scored against"
    WHICH_CLASSIFIER = auto(), "classifier", "A project's classifier is the proved one, or that of the moment"
    RANKED_ON_A_SAMPLE = auto(), "classifier", "Encoders were ranked on some of the rows"
    TUNED_ON_THESE_ROWS = auto(), "classifier", "Rows that the encoder was tuned on are not scored"
    TUNED_IN_FOLDS = auto(), "classifier", "The figures are of encoders that were tuned on fewer rows"
    TUNING_NOT_KEPT = auto(), "classifier", "Tuning did not help, so the frozen classifier was kept"
    NEVER_PREDICTED = auto(), "classifier", "A class is never given"

    SHARES_AS_IN_ROWS = auto(), "classes", "Traffic is taken to have the rows' class shares"
    UNMEASURED_CLASSES = auto(), "classes", "A class has no scored row"
    SINGLE_ROWS = auto(), "classes", "A class goes with its only row"
    SMALL_CLASSES = auto(), "classes", "The recall of a small class reads low"
    TAGS_UNKNOWN = auto(), "classes", "A tag is unknown on some rows"
    SAMPLED_ROWS = auto(), "classes", "Only a sample was left out and scored"
    GROUPED = auto(), "classes", "Groups are left out whole"
    PROBABILITIES_FROM_CHOSEN_ROWS = auto(), "classes", "No fair rows could calibrate"
    UNCALIBRATED = auto(), "classes", "No rows could calibrate"

    NO_TEST_ROWS = auto(), "promise", "There is nothing to prove on"
    PROMISE_WITHDRAWN = auto(), "promise", "The test rows are known to be spoilt"
    TEST_ROWS_SHARE_GROUPS = auto(), "promise", "Test rows in a fitted group were left out"
    TEST_CLASSES_SEEN = auto(), "promise", "The encoder was trained on these classes"
    BLANK_TEST_ROWS = auto(), "promise", "Test rows with no label count as errors"
    SKIPPED_TEST_ROWS = auto(), "promise", "Which test rows were passed over"
    NOT_TEST_ROWS = auto(), "promise", "Rows marked as test rows are no fair draw"
    CLASSES_UNTESTED = auto(), "promise", "A class with a given share has no test row"
    TEST_LABELS_CHANGED = auto(), "promise", "Test labels changed after their test was opened"
    PROMISE_OUTDATED = auto(), "promise", "Classes were merged, or traffic has drifted, since the promise"
    RESERVE_EXHAUSTED = auto(), "promise", "The reserve is used up"
    NOTHING_ACCEPTED = auto(), "promise", "The precision could not be proved"
    THRESHOLD_NOT_PROVED = auto(), "promise", "A class's recall or precision is measured, and not promised"
    THRESHOLD_NOT_SET = auto(), "promise", "No rows could set a class's threshold"
    TEST_ROWS_SET_THRESHOLDS = auto(), "promise", "The test rows went on a class's threshold, and prove nothing else"
    COVERAGE_OUT_OF_REACH = auto(), "promise", "Too many rows are of unknown classes"
    FIT_AGAIN = auto(), "promise", "A stored classifier has no promises"

    DRIFT = auto(), "traffic", "A batch is unlike the measured rows"
    DRIFT_UNTESTED = auto(), "traffic", "There are too few rows to test for drift"
    BATCH_UNGROUPED = auto(), "traffic", "A batch's own groups may pass for drift"

    NO_FORECAST = auto(), "forecast", "There are too few rows to forecast from"
    UNVALIDATED_FORECAST = auto(), "forecast", "It lies outside the range that was checked"

    ROLES_LEFT_OUT = auto(), "episodes", "Chosen and test rows do not measure an encoder"
    NO_RANDOM_ROWS = auto(), "episodes", "No rows can measure the encoder"
    CLASSES_LEFT_OUT = auto(), "episodes", "Small classes take no part"
    GROUPED_EPISODES = auto(), "episodes", "Episodes keep groups apart"
    FEW_CLASSES = auto(), "episodes", "The new-class interval is rough"
    NO_INTERVAL = auto(), "episodes", "The rows cannot support an interval"
    GAP_WITHOUT_INTERVAL = auto(), "episodes", "Nor one on the gap between two encoders"

    CURVE_LEAVES_OUT_CLASSES = auto(), "curves", "A curve has fewer classes than the headline"
    TOO_COSTLY = auto(), "curves", "A point or a curve was not measured"
    TOO_FEW_ROWS = auto(), "curves", "The pilot is too small to forecast from"
    ROUGH_INTERVAL = auto(), "curves", "One row of a class is left to test on"
    UNVALIDATED_CURVE = auto(), "curves", "It lies outside the range that was checked"
    FORECAST_RANGE = auto(), "curves", "The top of a measured range is a forecast"
    NEW_CLASSES = auto(), "curves", "More ways take classes that the rows lack"
    ONE_HEAD = auto(), "curves", "Only one head was tried"
    DIP = auto(), "curves", "The curve falls before it rises again"

    CDNV_READS_LOW = auto(), "geometry", "Few rows push the means apart"
    NO_SPREAD = auto(), "geometry", "A class has one row"
    SAME_MEAN = auto(), "geometry", "Two classes have one mean"
    UNRESOLVED_PAIRS = auto(), "geometry", "Noise could explain a pair's distance"
    GEOMETRY_SAMPLED = auto(), "geometry", "Part of the geometry comes from a sample"

    NO_GUARANTEE = auto(), "bounds", "The rows cannot support a guarantee"
    SEEN_CLASSES = auto(), "bounds", "The encoder was trained on these classes"
    CENTRED_FEATURES = auto(), "bounds", "Something was fitted on these rows"
    CROSSED_GROUPS = auto(), "bounds", "Groups that span classes were cut to one"
    SMALLEST_CLASS = auto(), "bounds", "One small class sets the bound"
    FEW_EPISODES = auto(), "bounds", "More episodes would tighten it"
    TARGET_OUT_OF_REACH = auto(), "bounds", "No number of classes would give the target"
    ASSUMPTION = auto(), "bounds", "What a bound takes its numbers to be"
    ON_THE_SAMPLE = auto(), "bounds", "A bound holds for these rows alone"
    PAIRS_SAMPLED = auto(), "bounds", "A bound rests on some of the classes or rows"
    EQUAL_CLASSES = auto(), "bounds", "A bound takes classes to be of one size"
    GROUPS_IGNORED = auto(), "bounds", "The paper's bounds know no groups"
    NOT_GAUSSIAN = auto(), "bounds", "A lemma takes classes to be Gaussian"
    NOT_SOURCE_ROWS = auto(), "bounds", "Theorem 6 is meant for the training rows"
    NO_COMPLEXITY = auto(), "bounds", "The network has no C(f)"
    OTHER_HEAD = auto(), "bounds", "The paper's bounds are for the nearest centre"

    NOT_LEARNED = auto(), "training", "The network did not fit its classes"
    FEW_TEST_IMAGES = auto(), "training", "Source classes have few test images"
    SHOTS_NOT_MEASURED = auto(), "training", "Target classes are too small for some shots"
    RESUMED_ELSEWHERE = auto(), "training", "A run went on under other hardware"
    UNEQUAL_LENGTHS = auto(), "training", "Joined runs have features of unequal length"
    UNPUBLISHED_FILE = auto(), "training", "A dataset's file is not the published one"
    RUNS_LEFT_OUT = auto(), "training", "Unfinished runs are not averaged"
    REDUCED_SCALE = auto(), "training", "An experiment is smaller than the paper's"
    UNDERFITTED = auto(), "training", "Its networks did not fit their classes"
    ASSUMED_SETTINGS = auto(), "training", "The paper leaves settings open"
    HELD_OUT_IMAGES = auto(), "training", "Some source images were kept for testing"
    MISPRINT = auto(), "training", "A figure in the paper seems misprinted"
