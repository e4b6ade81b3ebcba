"""The formats that hold whole scenes, written by their own libraries, against the true geometry."""

import base64
import io
import json
import sys
import zipfile

import numpy as np
import pytest
import trimesh

from render.collection import Collection, axis_of
from render.formats.read import read_triangles
from tests.render.test_formats import (
    AREA,
    POINTS,
    POLYGONS,
    TRIANGLES,
    Y_UP,
    area,
    assert_is_block,
    assert_same_points,
    gltf_parts,
    load,
    words,
)


def gltf_with(edit, **options):
    """A glTF of the block, after `edit(document, add)`. `add` makes a view of some bytes."""
    document, data = gltf_parts(**options)
    data = bytearray(data)

    def add(content):
        data.extend(bytes(-len(data) % 4))
        view = {"buffer": 0, "byteOffset": len(data), "byteLength": len(bytes(content))}
        document["bufferViews"].append(view)
        data.extend(bytes(content))
        return len(document["bufferViews"]) - 1

    edit(document, add)
    document["buffers"][0]["uri"] = "data:;base64," + base64.b64encode(data).decode()
    return json.dumps(document).encode()


def accessor(document, add, values, kind, component=5126):
    entry = {"bufferView": add(values), "componentType": component, "count": len(values)}
    document["accessors"].append(entry | {"type": kind})
    return len(document["accessors"]) - 1


def quantised(document, add):
    view = add(np.pad(np.int16(Y_UP * 8000), ((0, 0), (0, 1))))
    document["bufferViews"][view]["byteStride"] = 8
    document["accessors"][0] |= {"bufferView": view, "componentType": 5122, "normalized": True}
    document["nodes"] = [{"mesh": 0, "scale": [32767 / 8000] * 3}]


def sparse(document, add):
    del document["accessors"][0]["bufferView"]
    indices = {"bufferView": add(np.uint8(range(12))[::-1]), "componentType": 5121}
    values = {"bufferView": add(np.float32(Y_UP[::-1]))}
    document["accessors"][0]["sparse"] = {"count": 12, "indices": indices, "values": values}


def fans(document, add):
    outlines = [np.roll(polygon, -2) for polygon in POLYGONS]  # from the notch's corner
    numbers = [accessor(document, add, np.uint8(each), "SCALAR", 5121) for each in outlines]
    primitives = [{"attributes": {"POSITION": 0}, "indices": n, "mode": 6} for n in numbers]
    document["meshes"] = [{"primitives": primitives}]


def skinned(document, add):
    """The mesh's node does not count, and the joint moves it on from where it was bound."""
    document["meshes"][0]["primitives"][0]["attributes"] |= {
        "JOINTS_0": accessor(document, add, np.zeros((12, 4), "u1"), "VEC4", 5121),
        "WEIGHTS_0": accessor(document, add, np.float32([[1, 0, 0, 0]] * 12), "VEC4"),
    }
    bound = np.float32([trimesh.transformations.translation_matrix((0, 0, -5)).T])
    document["skins"] = [
        {"joints": [1], "inverseBindMatrices": accessor(document, add, bound, "MAT4")}
    ]
    turned = {"mesh": 0, "skin": 0, "rotation": [0.5**0.5, 0, 0, 0.5**0.5]}
    document["nodes"] = [turned, {"translation": [0, 0, 5]}]


def draco(document, add):
    encoder = pytest.importorskip("DracoPy")
    packed = encoder.encode(np.float32(Y_UP), TRIANGLES, quantization_bits=24)
    number = encoder.decode(packed).attributes[0]["unique_id"]
    extension = {"bufferView": add(packed), "attributes": {"POSITION": number}}
    document["meshes"][0]["primitives"][0]["extensions"] = {"KHR_draco_mesh_compression": extension}
    for each in document["accessors"]:
        del each["bufferView"]


def meshopt(document, add):
    encoder = pytest.importorskip("meshopt")
    document["buffers"].append({"extensions": {"EXT_meshopt_compression": {"fallback": True}}})
    arrays = (np.float32(Y_UP), "ATTRIBUTES", 12), (np.uint32(TRIANGLES).ravel(), "TRIANGLES", 4)
    for view, (values, mode, stride) in zip(document["bufferViews"][:2], arrays, strict=True):
        packed = document["bufferViews"][add(encoder.encode_gltf_buffer(values, mode))]
        packed = packed | {"count": len(values), "byteStride": stride, "mode": mode}
        view |= {"buffer": 1, "extensions": {"EXT_meshopt_compression": packed}}


@pytest.mark.parametrize("edit", [quantised, sparse, fans, skinned, draco, meshopt])
def test_gltf_in_its_rarer_forms(edit):
    vertices, faces = read_triangles(gltf_with(edit), ".gltf", {})
    assert_same_points(vertices, Y_UP, 1e-5)
    assert area(vertices, faces) == pytest.approx(AREA, rel=1e-5)


def test_gltf_instances_on_the_gpu_count():
    def twice(document, add):
        shifts = accessor(document, add, np.float32([(0, 0, 0), (9, 0, 0)]), "VEC3")
        extensions = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": shifts}}}
        document["nodes"] = [{"mesh": 0, "extensions": extensions}]

    vertices, _ = read_triangles(gltf_with(twice), ".gltf", {})
    assert_same_points(vertices, np.vstack([Y_UP, np.add(Y_UP, (9, 0, 0))]))


def package(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def collada(points=POINTS, up="Z_UP", nodes=""):
    """The block is instanced from a library, under a node that undoes its offset."""
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>{up}</up_axis></asset>
<library_effects><effect id="e"><profile_COMMON><technique sid="t"><lambert><diffuse>
<color>1 0 0 1</color></diffuse></lambert></technique></profile_COMMON></effect></library_effects>
<library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh><source id="p">
<float_array id="a" count="36">{words((points + 1).ravel())}</float_array>
<technique_common><accessor source="#a" count="12" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<polylist count="8" material="s"><input semantic="VERTEX" source="#v" offset="0"/>
<vcount>{words(map(len, POLYGONS))}</vcount><p>{words(np.concatenate(POLYGONS))}</p></polylist>
</mesh></geometry></library_geometries>
<library_nodes><node id="n0"><instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="s" target="#m"/></technique_common></bind_material></instance_geometry>
</node>{nodes}</library_nodes>
<library_visual_scenes><visual_scene id="s"><node><translate>-1 -1 -1</translate>
<instance_node url="#n{nodes.count("<node")}"/></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>""".encode()


def three_mf():
    vertices = "".join('<vertex x="{}" y="{}" z="{}"/>'.format(*point) for point in POINTS + 1)
    faces = "".join('<triangle v1="{}" v2="{}" v3="{}"/>'.format(*face) for face in TRIANGLES)
    formats, kind = "http://schemas.openxmlformats.org/package/2006", "http://schemas.microsoft.com"
    model = f"""<model unit="millimeter" xmlns="{kind}/3dmanufacturing/core/2015/02"><resources>
<basematerials id="9"><base name="red" displaycolor="#FF0000"/></basematerials>
<object id="1" type="model" pid="9" pindex="0"><mesh><vertices>{vertices}</vertices>
<triangles>{faces}</triangles></mesh></object><object id="2" type="model"><components>
<component objectid="1" transform="0 1 0 -1 0 0 0 0 1 1 -1 -1"/></components></object></resources>
<build><item objectid="2" transform="0 -1 0 1 0 0 0 0 1 0 0 0"/></build></model>"""
    return package(
        {
            "[Content_Types].xml": f'<Types xmlns="{formats}/content-types"><Default '
            'Extension="rels" ContentType="application/vnd.openxmlformats-package.'
            'relationships+xml"/><Default Extension="model" '
            'ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/></Types>',
            "_rels/.rels": f'<Relationships xmlns="{formats}/relationships"><Relationship Id="r" '
            f'Target="/3D/3dmodel.model" Type="{kind}/3dmanufacturing/2013/01/3dmodel"/>'
            "</Relationships>",
            "3D/3dmodel.model": model,
        }
    )


def usd_block(points=Y_UP, more=""):
    return f"""#usda 1.0
(defaultPrim = "Thing")
def Xform "Thing" {{
    double3 xformOp:translate = (-1, -1, -1)
    uniform token[] xformOpOrder = ["xformOp:translate"]
    def Mesh "Block" (prepend apiSchemas = ["MaterialBindingAPI"]) {{
        point3f[] points = {[tuple(point) for point in (points + 1).tolist()]}
        int[] faceVertexCounts = {list(map(len, POLYGONS))}
        int[] faceVertexIndices = {np.concatenate(POLYGONS).tolist()}
        color3f[] primvars:displayColor = [(1, 0, 0)]
        {more}
    }}
    def Cube "Hidden" {{
        token visibility = "invisible"
    }}
}}
""".encode()


def usd_using(path, up="Y"):
    prim = f'def "A" (instanceable = true\nreferences = @{path}@) {{}}'
    return f'#usda 1.0\n(upAxis = "{up}")\n{prim}'.encode()


def step(unit=".MILLI."):
    """The block as a faceted solid."""
    lines = []

    def add(text):
        lines.append(f"#{len(lines) + 1}={text};")
        return f"#{len(lines)}"

    def triple(kind, values):
        return add("{}('',({:f},{:f},{:f}))".format(kind, *values))

    points, faces = [triple("CARTESIAN_POINT", point) for point in POINTS], []
    for polygon in POLYGONS[0][::-1], *POLYGONS[1:]:
        corners = POINTS[polygon]
        normal = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0)
        axes = triple("DIRECTION", normal), triple("DIRECTION", corners[1] - corners[0])
        frame = add(f"AXIS2_PLACEMENT_3D('',{points[polygon[0]]},{axes[0]},{axes[1]})")
        plane = add(f"PLANE('',{frame})")
        loop = add("POLY_LOOP('',({}))".format(",".join(points[i] for i in polygon)))
        bound = add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    solid = add("FACETED_BREP('',{})".format(add("CLOSED_SHELL('',({}))".format(",".join(faces)))))
    length = add(f"(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT({unit},.METRE.))")
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({length}))"
        "REPRESENTATION_CONTEXT('',''))"
    )
    shape, use = (
        add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{space})"),
        add("APPLICATION_CONTEXT('')"),
    )
    product = add("PRODUCT('a','a','',({}))".format(add(f"PRODUCT_CONTEXT('',{use},'mechanical')")))
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    context = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{use},'design')")
    design = add(f"PRODUCT_DEFINITION('design','',{version},{context})")
    whole = add(f"PRODUCT_DEFINITION_SHAPE('','',{design})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({whole},{shape})")
    head = (
        "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
        "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\nDATA;"
    )
    return "\n".join([head, *lines, "ENDSEC;\nEND-ISO-10303-21;\n"]).encode()


LIBRARIES = {"dae": "collada", "3mf": "lib3mf", "step": "cascadio", "usda": "pxr", "usdz": "pxr"}
SCENES = {
    "z.dae": (collada(), POINTS),
    "y.dae": (collada(Y_UP, "Y_UP"), Y_UP),
    "a.3mf": (three_mf(), POINTS),
    "cm.step": (step(".CENTI."), POINTS),
    "y.usda": (usd_block(), Y_UP),
    "z.usdz": (
        package({"a.usda": usd_using("./in/b.usda", "Z"), "in/b.usda": usd_block(POINTS)}),
        POINTS,
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_each_format_gives_the_block_in_its_own_coordinates(tmp_path, name, capfd):
    pytest.importorskip(LIBRARIES[name.partition(".")[2]])
    content, points = SCENES[name]
    model = load(tmp_path, name, content)
    assert_is_block(model.mesh)
    assert axis_of(model) == ("y" if points is Y_UP else "z")
    assert_same_points(trimesh.transform_points(points, model.from_file), model.mesh.vertices)
    with pytest.raises(ValueError, match=f"^{name}: .*truncated"):
        load(tmp_path, name, content[: len(content) // 2])
    assert capfd.readouterr() == ("", "")


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "collada", None)
    with pytest.raises(ValueError, match=r"a\.dae: COLLADA needs the extra `formats`"):
        load(tmp_path, "a.dae", collada())


def test_nodes_that_repeat_each_other_meet_a_limit(tmp_path, monkeypatch):
    pytest.importorskip("collada")
    monkeypatch.setattr("render.formats.parts.MAX_PARTS", 100)
    twice = (f'<instance_node url="#n{i}"/>' * 2 for i in range(40))
    nodes = "".join(f'<node id="n{i}">{both}</node>' for i, both in enumerate(twice, 1))
    with pytest.raises(ValueError, match="limit of 100 parts"):
        load(tmp_path, "a.dae", collada(nodes=nodes))


def test_usd_layers_are_part_of_the_file_and_stay_in_its_folder(tmp_path):
    sdf = pytest.importorskip("pxr.Sdf")
    (folder := tmp_path / "in").mkdir()
    (tmp_path / "b.usda").write_bytes(usd_block())
    sdf.Layer.FindOrOpen(str(tmp_path / "b.usda")).Export(str(folder / "b.usdc"))
    assert_is_block(load(folder, "a.usd", usd_using("b.usdc")).mesh)
    stamp = Collection(folder).stamp("a.usd")
    (folder / "b.usdc").write_bytes(usd_using("../b.usda"))
    assert Collection(folder).stamp("a.usd") != stamp
    for content in usd_using("b.usdc"), usd_using(tmp_path / "b.usda"):
        with pytest.raises(ValueError, match="outside its folder"):
            load(folder, "a.usd", content)
    with pytest.raises(ValueError, match="is missing"):
        load(folder, "a.usdz", package({"a.usda": usd_using(tmp_path / "b.usda")}))


def test_usd_solids_and_point_instances():
    pytest.importorskip("pxr")
    content = b"""#usda 1.0
    def PointInstancer "Legs" {
        rel prototypes = [</Legs/Leg>]
        int[] protoIndices = [0, 0]
        point3f[] positions = [(0, 0, 0), (5, 0, 0)]
        def Cylinder "Leg" {
            uniform token axis = "Y"
            double height = 6
        }
    }"""
    vertices, _ = read_triangles(content, ".usda", {})
    assert np.ptp(vertices, axis=0) == pytest.approx((7, 6, 2))
