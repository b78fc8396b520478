"""Compare the SDF importer with libsdformat, on generated models or on models of your own.

    python benchmarks/against_sdformat.py PYTHON [--count 500] [--models FOLDER ...] [--keep FILE.json]

PYTHON is an interpreter that has libsdformat's bindings, such as conda-forge's `sdformat14-python`. It runs
this file too, so the file keeps to Python 3.11 and imports each side's packages on use.
"""

import argparse
import importlib.util
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 1e-9
MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


class Generator:
    """One random model, with the files of those that it includes. Some have a fault, to be refused."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.files, self.count = {}, 0
        self.model_file("top", depth=0)

    def chance(self, share):
        return self.random.random() < share

    def name(self, kind):
        self.count += 1
        return f"{kind}{self.count}"

    def numbers(self, count, low, high):
        return " ".join(f"{self.random.uniform(low, high):.2f}" for _ in range(count))

    def quaternion(self):
        """Of unit length. With any other, libsdformat scales the offset of a placement frame."""
        parts = [self.random.gauss(0, 1) for _ in range(4)]
        return " ".join(f"{part / math.hypot(*parts):.12f}" for part in parts)

    def pose(self, frames, version, share=0.8):
        if not self.chance(share):
            return ""
        attributes = ""
        if frames and self.chance(0.6):
            frame = "absent" if self.chance(0.004) else self.random.choice(frames)
            attributes = f' {"frame" if version < 7 else "relative_to"}="{frame}"'
        form = self.random.choice(
            ["radians", "degrees", "quaternion", "empty"] if version >= 9 else ["radians"]
        )
        if form == "empty":
            return f"<pose{attributes}/>"
        angles = self.numbers(3, -3, 3)
        if form == "degrees":
            attributes, angles = attributes + ' degrees="true"', self.numbers(3, -180, 180)
        if form == "quaternion":
            attributes, angles = attributes + ' rotation_format="quat_xyzw"', self.quaternion()
        return f"<pose{attributes}>{self.numbers(3, -1, 1)} {angles}</pose>"

    def inertial(self, version):
        if self.chance(0.1):
            return ""
        mass = f"<mass>{self.numbers(1, 0.1, 2)}</mass>" * self.chance(0.8)
        if version >= 11 and self.chance(0.5):
            density = f"<density>{self.numbers(1, 50, 500)}</density>" * self.chance(0.5)
            collisions = "".join(self.collision(version) for _ in range(self.random.randint(1, 2)))
            return f'<inertial auto="true">{mass * self.chance(0.4)}{density}</inertial>{collisions}'
        values = (self.numbers(3, 0.8, 1.1) + " " + self.numbers(3, -0.05, 0.05)).split()
        moments = [f"<{name}>{value}</{name}>" for name, value in zip(MOMENTS, values, strict=True)]
        inertia = "".join(moment for moment in moments if self.chance(0.6))
        return f"<inertial>{self.pose([], version, 0.5)}{mass}<inertia>{inertia}</inertia></inertial>"

    def collision(self, version):
        radius, length = (f"<{name}>{self.numbers(1, 0.05, 0.3)}</{name}>" for name in ("radius", "length"))
        three = self.numbers(3, 0.05, 0.3)
        shapes = {"box": f"<size>{three}</size>", "ellipsoid": f"<radii>{three}</radii>", "sphere": radius}
        shapes |= {"cylinder": radius + length, "capsule": radius + length}
        shape = self.random.choice(sorted(shapes))
        density = f"<density>{self.numbers(1, 50, 500)}</density>" * self.chance(0.5)
        geometry = f"<geometry><{shape}>{shapes[shape]}</{shape}></geometry>"
        return f'<collision name="{self.name("c")}">{self.pose([], version)}{density}{geometry}</collision>'

    def motor(self, links):
        """Named after its link, since the bindings do not give a plug-in's contents."""
        link = self.random.choice(links)
        return f'<plugin name="{link}" filename="gazebo_motor_model"><linkName>{link}</linkName></plugin>'

    def model(self, name, depth, version, outer_frames):
        """Its text, and the names of its links and of all its frames."""
        elements, links, frames = [], [], []
        kinds = ["link", "joint", "frame"] + ["model", "include", "include"] * (depth < 2)
        for kind in ["link", *self.random.choices(kinds, k=self.random.randint(1, 4 - depth))]:
            own, pose = self.name(kind[0]), self.pose([*frames, "__model__"], version)
            inner_links, inner_frames = [], [own]
            if kind == "link":
                own = links[0] if links and self.chance(0.02) else own
                elements.append(f'<link name="{own}">{pose}{self.inertial(version)}</link>')
                inner_links = [own]
            elif kind == "joint" and len(links) > 1:
                ends = "<parent>{}</parent><child>{}</child>".format(*self.random.sample(links, 2))
                elements.append(f'<joint name="{own}" type="fixed">{ends}{pose}</joint>')
            elif kind in ("joint", "frame"):
                attached = f' attached_to="{self.random.choice(frames)}"' * (
                    version >= 7 and self.chance(0.6)
                )
                elements.append(f'<frame name="{own}"{attached}>{pose}</frame>')
            else:
                text, inner_links, inner_frames = self.nested(kind, own, depth + 1, version, frames)
                elements.append(text)
            links, frames = links + inner_links, frames + inner_frames
        elements += [self.pose(outer_frames, version, 0.6), self.motor(links) * self.chance(0.5)]
        elements.append("<!-- a -- b -->" * self.chance(0.2))
        self.random.shuffle(elements)
        attributes = f' canonical_link="{self.random.choice(links)}"' * (version >= 8 and self.chance(0.2))
        attributes += f' placement_frame="{self.random.choice(frames)}"' * (version >= 8 and self.chance(0.3))
        return f'<model name="{name}"{attributes}>{"".join(elements)}</model>', links, frames

    def nested(self, kind, name, depth, version, outer_frames):
        is_merged = kind == "include" and version >= 9 and self.chance(0.5)
        if kind == "model":
            text, links, frames = self.model(name, depth, version, outer_frames)
        else:
            links, frames = self.model_file(name, depth)
            text = f"<uri>model://{name}</uri>{self.motor(links) * self.chance(0.3)}"
            if self.chance(0.5):
                name = self.name("n")
                text += f"<name>{name}</name>"
            pose = self.pose(outer_frames, version, 0.6)
            if pose and version >= 8 and self.chance(0.4):
                text += f"<placement_frame>{self.random.choice(frames)}</placement_frame>"
            merge = ' merge="true"' * is_merged
            text = f"<include{merge}>{text}{pose}</include>"
        if is_merged:
            return text, links, frames
        return text, [f"{name}::{each}" for each in links], [name, *(f"{name}::{each}" for each in frames)]

    def model_file(self, name, depth):
        version = self.random.choice([5, 6, 7, 8, 9, 9, 10, 11, 11])
        text, links, frames = self.model(name, depth, version, [])
        file = self.random.choice(["model.sdf", f"{name}.sdf"])
        entries = [f'<sdf version="1.{version}">{file}</sdf>']
        entries += ['<sdf version="1.4">older.sdf</sdf>'] * self.chance(0.3)
        self.random.shuffle(entries)
        self.files[f"{name}/{file}"] = f'<sdf version="1.{version}">{text}</sdf>'
        self.files[f"{name}/model.config"] = f"<model>{''.join(entries)}</model>"
        return links, frames


def their_answer(folder):
    """Each link's place and the whole body's mass, by libsdformat. None if it refuses the model."""
    names = [f"sdformat{release}" for release in ("", 16, 15, 14)]
    sdformat = importlib.import_module(next(name for name in names if importlib.util.find_spec(name)))
    config, root = sdformat.ParserConfig(), sdformat.Root()
    config.add_uri_path("model://", str(folder.parent))
    config.set_find_callback(lambda uri: str(folder.parent / uri))
    try:
        root.load(str(folder), config)
    except sdformat.SDFErrorsException:
        return None
    places, inertials, rotors = {}, [], []

    def walk(model, scope, base):
        for link in map(model.link_by_index, range(model.link_count())):
            pose = link.semantic_pose().resolve("__model__")
            pose = pose if base is None else base * pose
            places[scope + link.name()] = [pose.x(), pose.y(), pose.z()]
            inertial = link.inertial()
            inertials.append(type(inertial)(inertial.mass_matrix(), pose * inertial.pose()))
        for inner in map(model.model_by_index, range(model.model_count())):
            pose = inner.semantic_pose().resolve("__model__")
            walk(inner, f"{scope}{inner.name()}::", pose if base is None else base * pose)
        rotors.extend(
            scope + each.name() for each in model.plugins() if each.filename() == "gazebo_motor_model"
        )

    walk(root.model(), "", None)
    whole = sum(inertials[1:], inertials[0])
    return {
        "mass": whole.mass_matrix().mass(),
        "centre": [whole.pose().x(), whole.pose().y(), whole.pose().z()],
        "inertia": [[whole.moi()(row, column) for column in range(3)] for row in range(3)],
        "links": places,
        "rotors": sorted(places[name] for name in rotors),
    }


def difference(folder, theirs):
    """The largest between our answer and theirs, relative for values over 1."""
    import numpy as np

    from airschool.core.errors import InputError
    from airschool.importers.vehicles import read

    try:
        draft = read(folder)
    except InputError:
        return 0.0 if theirs is None else np.inf
    if theirs is None or set(theirs["links"]) != set(draft.landmarks):
        return np.inf
    pairs = list(
        zip(draft.body(str(folder)), (theirs[key] for key in ("mass", "centre", "inertia")), strict=True)
    )
    pairs += [(draft.landmarks[name][:3, 3], place) for name, place in theirs["links"].items()]
    if theirs["rotors"]:
        if len(theirs["rotors"]) != len(draft.rotors):
            return np.inf
        ours = np.sort([rotor.frame[:3, 3] for rotor in draft.rotors], axis=0)
        pairs.append((ours, np.sort(theirs["rotors"], axis=0)))
    return max(np.abs(our - np.array(their)).max() / max(1, np.abs(their).max()) for our, their in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", help="an interpreter that has libsdformat's bindings")
    parser.add_argument("--count", type=int, default=500, help="of generated models")
    parser.add_argument(
        "--models", type=Path, nargs="+", help="folders to compare, in place of generated ones"
    )
    parser.add_argument("--keep", type=Path, help="write the generated models and the answers, for the tests")
    arguments = parser.parse_args()
    models = [] if arguments.models else [Generator(seed).files for seed in range(arguments.count)]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [folder.resolve() for folder in arguments.models or []]
        for seed, files in enumerate(models):
            folders.append(Path(scratch, str(seed), "top"))
            for name, text in files.items():
                path = Path(scratch, str(seed), name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
        reply = Path(scratch, "answers.json")
        command = [arguments.python, __file__, "--answer", reply, *folders]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            sys.exit(f"libsdformat could not be run:\n{result.stderr[-1000:]}")
        answers = json.loads(reply.read_text(encoding="utf-8"))
        differences = [difference(folder, answer) for folder, answer in zip(folders, answers, strict=True)]
    for folder, answer, size in zip(folders, answers, differences, strict=True):
        if size > TOLERANCE:
            print(f"{folder.parent.name}/{folder.name}: {size:.2g}{', which they refuse' * (answer is None)}")
    agreed = sum(size <= TOLERANCE for size in differences)
    print(f"{agreed} of {len(folders)} agree. libsdformat refuses {answers.count(None)}.")
    print(f"The largest difference is {max(differences):.2g}.")
    if arguments.keep:
        lines = [
            json.dumps({"files": files, "answer": answer})
            for files, answer in zip(models, answers, strict=True)
        ]
        arguments.keep.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
    sys.exit(0 if agreed == len(folders) else 1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--answer"]:
        found = [their_answer(Path(folder)) for folder in sys.argv[3:]]
        Path(sys.argv[2]).write_text(json.dumps(found), encoding="utf-8")
    else:
        main()
