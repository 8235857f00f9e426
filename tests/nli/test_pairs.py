import json

import numpy as np
import pandas as pd
import pytest

from jaxera.errors import InputError
from jaxera.nli.pairs import LABELS, read_pairs, read_splits

ROWS = pd.DataFrame(
    {
        "premise": ["N/A", '"Stop," she said', "None", "A dog; a cat"],
        "hypothesis": ["null", "She spoke", "nan", "Pets"],
        "label": ["neutral", "entailment", "-", "contradiction"],
    }
)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
}


def many(count, start=0):
    rows = range(start, start + count)
    return pd.DataFrame(
        [(f"premise {row // 3}", f"hypothesis {row}", LABELS[row % 3]) for row in rows],
        columns=ROWS.columns,
    )


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_pairs(tmp_path, suffix):
    WRITERS[suffix](ROWS, path := tmp_path / f"pairs.{suffix}")
    pairs = read_pairs(path)
    assert pairs.premises == ["N/A", '"Stop," she said', "A dog; a cat"]
    assert pairs.hypotheses == ["null", "She spoke", "Pets"]
    assert (pairs.labels.tolist(), pairs.labels.dtype, pairs.skipped) == ([1, 0, 2], np.int32, 1)
    assert read_pairs(path, labelled=False).premises == ROWS["premise"].tolist()


@pytest.mark.parametrize(
    ("name", "kept", "skipped"),
    [
        ("formats/snli_1.0_dev.jsonl", 185, 15),
        ("formats/snli_1.0_dev.txt", 185, 15),
        ("formats/glue_snli_train.tsv", 200, 0),
        ("formats/snli_1.0_test.csv", 188, 12),
        ("formats/SICK_test_annotated.txt", 200, 0),
        ("mnli/validation_matched.parquet", 9815, 185),
        ("snli", 9824, 176),
    ],
)
def test_real_corpora(test_data, name, kept, skipped):
    pairs = read_pairs(test_data / "data" / name)
    assert (len(pairs), pairs.skipped) == (kept, skipped)
    if "glue" in name:
        assert np.bincount(pairs.labels).tolist() == [58, 71, 71]
    if name.endswith("dev.txt"):
        other = read_pairs(test_data / "data/formats/snli_1.0_dev.jsonl")
        assert (pairs.premises, pairs.hypotheses) == (other.premises, other.hypotheses)


def test_the_gold_label_is_last_in_a_long_glue_row(tmp_path):
    (path := tmp_path / "train.tsv").write_text(
        'sentence1\tsentence2\tlabel1\tgold_label\n"a\tb\tneutral\tneutral\tneutral\tentailment\n'
        'c"\t"d"\tneutral\tneutral\n'
    )
    pairs = read_pairs(path)
    assert (pairs.premises, pairs.hypotheses) == (['"a', 'c"'], ["b", '"d"'])
    assert pairs.labels.tolist() == [0, 1]


def test_numbers_follow_the_names_stored_with_them(tmp_path, monkeypatch):
    import datasets

    names = datasets.ClassLabel(names=["contradiction", "entailment", "neutral"])
    data = datasets.Dataset.from_pandas(ROWS.assign(label=[0, 1, -1, 2])).cast_column(
        "label", names
    )
    data.to_parquet(tmp_path / "test.parquet")
    assert read_pairs(tmp_path).labels.tolist() == [2, 0, 1]

    load = datasets.load_dataset
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    local = load(str(tmp_path), cache_dir=str(tmp_path / ".cache"))
    monkeypatch.setattr(datasets, "load_dataset", lambda name: local)
    assert read_pairs("someone/nli").labels.tolist() == [2, 0, 1]


def test_a_label_in_words_wins_over_a_number(tmp_path):
    ROWS.assign(label_text=ROWS["label"], label=[2, 1, -1, 0]).to_csv(path := tmp_path / "a.csv")
    assert read_pairs(path).labels.tolist() == [1, 0, 2]


def test_an_unreachable_hub_says_how_to_pass_files(monkeypatch):
    def offline(name):
        raise ConnectionError("no route")

    monkeypatch.setattr("datasets.load_dataset", offline)
    with pytest.raises(InputError, match=r"no route.*--data a folder"):
        read_splits("stanfordnlp/snli")


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,b,maybe", "row 4: unknown label 'maybe'"), ("a,b,3", "row 4"), ("a,,neutral", "row 4")],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (path := tmp_path / "a.csv").write_text(f"premise,hypothesis,label\na,b,Neutral\n\n{row}\n")
    with pytest.raises(InputError, match=message):
        read_pairs(path)


def test_validation_is_held_out_by_premise(tmp_path):
    many(300).to_csv(path := tmp_path / "all.csv")
    splits = read_splits(path)
    assert {name: len(pairs) for name, pairs in splits.items()} == {"train": 270, "validation": 30}
    assert not set(splits["train"].premises) & set(splits["validation"].premises)


def test_a_folder_with_shards_two_formats_and_withheld_labels(tmp_path):
    many(6).to_parquet(tmp_path / "train-00000-of-00002.parquet")
    many(3, 6).to_parquet(tmp_path / "train-00001-of-00002.parquet")
    for suffix in "jsonl", "csv":
        WRITERS[suffix](many(4), tmp_path / f"snli_1.0_dev.{suffix}")
    (tmp_path / "test.jsonl").write_text(json.dumps({"premise": "a", "hypothesis": "b"}))
    (tmp_path / "README.txt").write_text("About")
    splits = read_splits(tmp_path)
    assert {name: len(pairs) for name, pairs in splits.items()} == {"train": 9, "validation": 4}
    many(3).to_csv(tmp_path / "other_dev.csv")
    with pytest.raises(InputError, match="several validation splits"):
        read_splits(tmp_path)
