import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.label_files import grey, save, stripes

from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES
from astad_core.labels.decode import read_labels
from astad_core.labels.formats import FORMATS
from astad_core.labels.table import read_table
from astad_core.labels.table_draft import write_draft


def table(folder, text, encoding="utf-8"):
    path = folder / "My Table.CSV"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "id,class\n0,unlabelled\n1,road\n2,traffic light\n",
        "id,trainId\n0,255\n1,0\n2,6",
        "\ufeffID;Class\r\n0;Ignore\r\n1;Road\r\n2;Traffic_Light\r\n;\r\n",
        "class\tnote\tid\nvoid\t\t0\n\nroad\tand lines\t1.0\nTrafficLight\t\t002\n",
        'Our labels,,\n,,\n id , class ,\n# ground\n"1", road\u00a0,\n2,6,\n0,-1,\n1,road,\n',
        "name,id,train_id\nNone,0,255\nRoad,1,0\nSignal,2,6\n",
        '"0","void"\n"1","road"\n"2","traffic light",\n',
        "name\nvoid\nroad\ntraffic light\n",
        "id,name,category\n0,void,x\n1,road,flat\n2,traffic light,object\n",
        "id,name,class\n0,Other,unlabeled\n1,Asphalt,road\n2,Signal,traffic light\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    label_format = read_table(table(tmp_path, text))
    assert label_format.meanings == {0: 255, 1: 0, 2: 6}
    assert label_format.classes == CITYSCAPES


@pytest.mark.parametrize(
    "text",
    [
        "colour,class\n#0A141e,car\n",
        'color,class\n"(10, 20, 30)",car\n',
        "rgb;class\n10,20,30;car\n",
        "R,G,B,name\n10,20,30,car\n",
        "id,color,class\n4,10 20 30,car\n",
    ],
)
def test_colour_tables(tmp_path, text):
    ids, _ = read_labels(grey(tmp_path / "a.png", [(10, 20, 30)]), str(table(tmp_path, text)))
    assert (ids == 13).all()


def test_own_classes_are_numbered_by_id(tmp_path):
    text = "id,class,color,thing\n900,Rübe,#ff0000,yes\n5,soil,,no\n0,void,,\n7,Person,,\n6,Soil,,\n"
    path = save(tmp_path / "a.png", stripes([0, 5, 6, 7, 900], "uint16"))
    ids, classes = read_labels(path, str(table(tmp_path, text)))
    assert ids[0].tolist() == [255, 0, 0, 1, 2]
    assert classes.names == ("soil", "person", "Rübe")
    assert classes.colors[1:] == ((220, 20, 60), (255, 0, 0))
    assert classes.things == {1, 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,0\n2,10\n", "no header"),
        ("1 road\n2 3 sky\n", "line 2, has '2 3 sky'"),
        ("id,class\n", "no rows"),
        ("id,class,class\n1,road,sky\n", "two class columns"),
        ("id,class\n1,road\n2,\n", "line 3, has no class"),
        ("id,class\n,road\n", "line 2, has neither"),
        ("id,class\n1,road\n1,sky\n", "line 3, gives 1 a second class"),
        ("id,class\n1.000,road\n", "whole number"),
        ("id,class\n#REF!,road\n2,sky\n", "line 2, has the id"),
        ("id,class\n1,19\n", "0 to 18"),
        ("id,class\n1,road\n2,#N/A\n", "line 3"),
        ("id,class\n1,crop\n2,0\n", "Name this class too"),
        ("id,class\n1,road\n2,sidewlak\n", "Write 'sidewalk'"),
        ("id,name,trainid\n1,soil,0\n2,crop,1\n", "Remove the trainId column"),
        ("color,class\n10,20,30,car\n", "more cells"),
        ("color,class\n10 20 300,car\n", "Write #804080"),
        ('id,class\n1,"road\n2,sky\n', "quotes"),
        ("id,class,thing\n1,crop,maybe\n", "yes or no"),
        ("id,class\n1,void\n", "everything unlabelled"),
        pytest.param("id,class\n" + "".join(f"{i},c{i}\n" for i in range(256)), "limit is 255", id="many classes"),
        pytest.param("id,class\n" + "1,road\n" * 150_000, "limit of 1 MB", id="large"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(AstadError, match=cause):
        read_table(table(tmp_path, text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(tmp_path, encoding):
    with pytest.raises(AstadError, match="CSV UTF-8"):
        read_table(table(tmp_path, "id,class\n1,Rübe\n", encoding))


@given(
    meanings=st.dictionaries(st.integers(0, 65535), st.integers(0, 18), min_size=1), delimiter=st.sampled_from(",;\t")
)
def test_any_mapping_is_read_back(tmp_path_factory, meanings, delimiter):
    rows = [("class", "id"), *((CITYSCAPES.names[index], value) for value, index in meanings.items())]
    path = table(tmp_path_factory.mktemp("table"), "\n".join(f"{a}{delimiter}{b}" for a, b in rows))
    assert read_table(path).meanings == meanings


@pytest.mark.parametrize(("name", "stray"), [("carla-0.9.14", 40), ("carla-0.9.13-color", (255, 0, 0))])
def test_a_draft_works_once_completed(tmp_path, name, stray):
    path = tmp_path / "draft.csv"
    write_draft(path, FORMATS[name], [stray])
    with pytest.raises(AstadError, match="has no class"):
        read_table(path)
    path.write_text(path.read_text().replace(",\n", ",car\n"))
    assert read_table(path).meanings == {**FORMATS[name].meanings, stray: 13}


class_names = st.lists(st.from_regex(r"[a-z]{2}_[xü]( [a-z]{3})?", fullmatch=True), min_size=1, max_size=9, unique=True)


@given(names=class_names, form=st.sampled_from(["{name}", "{id} {name}", "{name}: {id}", "{id}\t{name}\t1 2 {id}"]))
def test_any_list_is_read_back(tmp_path_factory, names, form):
    text = "\r\n".join(form.format(id=index, name=name) for index, name in enumerate(names))
    label_format = read_table(table(tmp_path_factory.mktemp("list"), text))
    assert [label_format.classes.names[label_format.meanings[index]] for index in range(len(names))] == names


@pytest.mark.parametrize(("color", "expected"), [('["1", "2", "3"]', (1, 2, 3)), ("[1, null, 3]", None)])
def test_a_colour_in_json_is_never_dropped(tmp_path, color, expected):
    (tmp_path / "a.json").write_text(f'[{{"name": "road", "color": {color}}}]')
    if expected:
        assert read_table(tmp_path / "a.json").meanings[expected] == 0
    else:
        with pytest.raises(AstadError, match="entry 1, has the colour"):
            read_table(tmp_path / "a.json")
