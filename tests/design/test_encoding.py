"""Statistics from files, and encodings that are saved, joined and applied."""

import copy
import io
import json
import os

import numpy as np
import pandas as pd
import pytest

import pacbayes as pb
from pacbayes._data.errors import TableError
from pacbayes._data.splitting import row_keys
from pacbayes._design.encoding import Encoding
from pacbayes._design.features import learn_features
from pacbayes._tables.statistics import join_statistics
from pacbayes._tables.table import read_table
from support.tables import arrays, assert_same_fit, read, sales, use_small_pieces, write

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    use_small_pieces(monkeypatch, 4096)


def fitted(statistics):
    return pb.BayesianRegressor().fit_statistics(statistics)


def with_pandas(frame, weights=None):
    complete = frame.dropna()
    X = pd.get_dummies(complete[["region", "x", "shop"]], prefix_sep="=", dtype=float)
    X = X[sorted(X.columns)]
    return pb.BayesianRegressor().fit(X, complete["y"], complete.get(weights))


@pytest.mark.parametrize("weights", [None, "w"])
def test_one_pass_over_a_pipe_equals_pandas_on_all_rows(weights):
    frame = sales()
    pipe = io.BytesIO(frame.to_csv(index=False).encode())
    table = read_table(pipe, "y", columns=["region", "shop", "x"], weights=weights)
    model = pb.BayesianRegressor().fit(table)
    expected = with_pandas(frame, weights)
    assert_same_fit(model, expected)
    assert list(model.feature_names_in_) == list(expected.feature_names_in_)
    assert table.missing_counts == {"x": frame["x"].isna().sum()}
    with pytest.raises(TableError, match="only once"):
        list(table.batches())


def test_passes_give_the_same_rows_at_the_same_offsets(tmp_path):
    frame = sales()
    seen = []
    table = read(tmp_path, frame.to_csv(index=False), progress=lambda *both: seen.append(both))
    rows = table.reduce(lambda b: list(enumerate(b.y, b.offset)), lambda a, b: a + b)
    assert rows == list(enumerate(frame.dropna()["y"]))
    assert seen[-1] == ((tmp_path / "table.csv").stat().st_size,) * 2
    assert len(seen) > 10
    assert_same_fit(fitted(table.statistics()), pb.BayesianRegressor().fit(*arrays(table)))
    os.utime(tmp_path / "table.csv", (0, 0))
    with pytest.raises(TableError, match="changed while it was in use"):
        list(table.batches())


def test_a_small_pipe_serves_several_passes(monkeypatch):
    monkeypatch.setattr("pacbayes._files.spill.MEMORY_BYTES", 1 << 20)
    table = read_table(io.BytesIO(sales().to_csv(index=False).encode()), "y")
    assert len(arrays(table)[1]) == len(arrays(table)[1]) == table.statistics().n_samples


def saved(encoding):
    return Encoding.from_state(json.loads(json.dumps(encoding.to_state())))


def test_merge_and_update_equal_one_fit_though_levels_and_column_order_differ(tmp_path):
    frame = sales()
    whole = read_table(frame, "y")
    expected = fitted(whole.statistics())
    first = read_table(frame[:500], "y")
    first_pair = (saved(first.encoding), first.statistics())
    rest = write(tmp_path, frame[500:].iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False))
    for second in (read_table(rest, "y"), read_table(rest, like=first_pair[0])):
        statistics = second.statistics()
        assert first.feature_names != whole.feature_names
        encoding, joined = join_statistics([first_pair, (second.encoding, statistics)])
        assert encoding == whole.encoding
        assert list(joined.feature_names) == whole.feature_names
        assert_same_fit(fitted(joined), expected)


def test_features_beyond_the_encoding_stay_last():
    def with_square(frame):
        table = read_table(frame, "y", columns=["region", "x"])
        X, y = arrays(table)
        return table.encoding, pb.Statistics().update(np.column_stack([X, X[:, -1] ** 2]), y)

    frame = sales()
    _, joined = join_statistics([with_square(frame[:500]), with_square(frame[500:])])
    assert_same_fit(fitted(joined), fitted(with_square(frame)[1]))


@pytest.mark.parametrize(
    ("other", "target", "message"),
    [
        ("x,z,y\n1,2,3\n", "y", "different columns: only one has 'z'"),
        ("x,y\na,3\n", "y", "'x' was read as 'number' in one table and as 'category'"),
        ("x,y\n1 kg,3\n", "y", "as 'number kg'"),
        ("x,z\n1,3\n", "z", "different targets"),
    ],
)
def test_different_tables_do_not_join(tmp_path, other, target, message):
    encoding = read(tmp_path, "x,y\n1,2\n").encoding
    with pytest.raises(TableError, match=message):
        encoding.join(read(tmp_path, other, target).encoding)


def test_applying_gives_one_row_for_each_input_row(tmp_path):
    encoding = saved(read(tmp_path, "c,x,y\n1,1,1\nb,2,2\na,2,2\n").encoding)
    new = write(tmp_path, "id;X;C\n007;1,5;1\n8;;a\n9;3;new\n10;4;\n")
    (rows,) = encoding.apply(new, keep=["id", "x"])
    assert rows.X.tolist() == [[1, 0, 0, 1.5], [0, 1, 0, 0], [0, 0, 0, 3], [0, 0, 0, 4]]
    assert rows.incomplete.tolist() == [False, True, False, True]
    assert rows.unseen.tolist() == [False, False, True, False]
    assert rows.kept.rows()[0] == ("007", "1,5")
    with pytest.raises(TableError, match="line 5, column 'c': the value is missing"):
        encoding.transform(new)
    assert encoding.transform(pd.DataFrame({"x": [5], "c": [1]})).tolist() == [[1, 0, 0, 5]]
    (rows,) = encoding.apply(write(tmp_path, "c,x\n"), keep=["c", "C"])
    assert (rows.X.shape, rows.kept.columns) == ((0, 4), ["c"])
    with pytest.raises(TableError, match="has no column 'c'"):
        encoding.apply(write(tmp_path, "x,y\n1,2\n"))


@pytest.mark.parametrize("content", ["x\n1,5\n2\n", "x\n1.5\n2\n", 'X\n"1.5"\n2'])
def test_applying_to_a_single_column(tmp_path, content):
    assert Encoding.of_numbers(["x"]).transform(write(tmp_path, content)).tolist() == [[1.5], [2]]


@pytest.mark.parametrize(
    "content",
    [
        "x,id\n,\n1,a\n,\n\n3,c\n,\n,\n",
        'x;id\n---;---\n"";""\n1;a\n ; \n3;c\n;\nTotal;\n',
        'x\n""\n1\n""\n3\n',
        "x\n\n1\n\n3\n\n",
    ],
)
def test_an_empty_row_keeps_its_place_among_new_rows(tmp_path, content):
    encoding = Encoding.of_numbers(["x"])
    (rows,) = encoding.apply(write(tmp_path, content))
    assert rows.X.ravel().tolist() == [0, 1, 0, 3]
    assert rows.incomplete.tolist() == [True, False, True, False]


def test_empty_rows_keep_their_places_across_pieces(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch)
    frame = sales(400)[["x", "y"]]
    frame[5::7] = np.nan
    path = write(tmp_path, frame.to_csv(index=False))
    batches = list(Encoding.of_numbers(["y"]).apply(path, skip_lines=[3]))
    assert len(batches) > 1
    found = np.concatenate([rows.X.ravel() for rows in batches])
    assert found.tolist() == frame.y.drop(1).fillna(0).tolist()


def test_a_file_without_names_may_lack_the_target_but_nothing_else(tmp_path):
    encoding = saved(read(tmp_path, "9,1,2\n8,3,4\n", 1).encoding)
    for content in ("7,5,6\n", "5,6\n"):
        assert encoding.transform(write(tmp_path, content)).tolist() == [[5, 6]]
    with pytest.raises(TableError, match="4 columns, but the earlier rows had 3"):
        encoding.transform(write(tmp_path, "1,7,5,6\n"))


def test_the_order_of_dates_is_remembered(tmp_path):
    encoding = saved(read(tmp_path, "d,y\n01/13/1970,1\n").encoding)
    application = encoding.apply(write(tmp_path, "d\n01/02/1970\n"))
    assert application.complete_rows().tolist() == [[1]]
    assert "taken to be mdy" in application.notes[0]
    with pytest.raises(TableError, match="'12' is not a date"):
        encoding.transform(write(tmp_path, "d\n12\n"))


def test_groups_and_independent_features():
    encoding = read_table(sales(), "y", columns=["shop", "x", "region"]).encoding
    assert encoding.groups == {"shop": [0, 1], "x": [2], "region": [3, 4, 5, 6]}
    assert encoding.independent_features == [1, 2, 4, 5, 6]


@pytest.mark.parametrize(
    "damage",
    [{"kind": "list"}, {"levels": ["b", "a"]}, {"levels": [1]}, {"name": None}, {"name": "x"}],
)
def test_a_damaged_state_is_refused(damage):
    state = copy.deepcopy(read_table(sales(), "y").encoding.to_state())
    state["features"][0].update(damage)
    with pytest.raises(ValueError, match="damaged"):
        Encoding.from_state(state)


@pytest.mark.parametrize("method", ["sequential", "holdout", "pac_bayes"])
@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_a_level_that_only_counted_rows_have_does_not_reach_a_certified_model(method):
    frame = sales()[["region", "x", "y"]].dropna()
    last = row_keys(0, 0, len(frame)).argmax()  # every method counts the row with the last key
    models = []
    for level in ("Aaa", "Zzz"):
        frame.iloc[last, 0] = level
        table = read_table(frame, "y")
        model = pb.CertifiedRegressor(target_range=(-20, 20), method=method, random_state=0)
        model.fit(table)
        new = pd.DataFrame({"region": [level, "never seen", "North"], "x": 1.0})
        predictions = model.predict(table.encoding.transform(new))
        assert predictions[0] == predictions[1]
        models.append((model.certificate_.bound, predictions.tolist()))
    assert models[0] == models[1]


def test_a_design_learnt_on_some_rows_owes_no_feature_to_the_others():
    frame = sales().dropna()
    aside = row_keys(0, 0, len(frame)) < 0.05
    other = frame.copy()
    other.iloc[~aside, 0] = np.resize(["A", "North", "Z"], (~aside).sum())
    results = []
    for table in (read_table(frame, "y"), read_table(other, "y")):
        (features,) = learn_features(
            [None], table, len(table.feature_names), 0, 0.05, 100, classes=False
        )
        source, kept = features.over(table), features.columns
        X, _ = arrays(source)
        assert len(kept) < len(table.feature_names)
        assert np.array_equal(X, arrays(table)[0][:, kept])
        assert source.reduce(lambda batch: batch.X.n_columns, max) == len(kept)
        results.append(([table.feature_names[i] for i in kept], X[aside].tolist()))
    assert results[0] == results[1]
    assert read_table(frame, like=read_table(frame, "y").encoding).learnt_columns == []
