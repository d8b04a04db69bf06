"""Each pipeline's settings, from the command's options and what the bag holds."""

from argparse import Namespace

from vfc_gpis_ros.cli.bags import Bag
from vfc_gpis_ros.cli.replay.params import read_values
from vfc_gpis_ros.cli.replay.routing import Routing
from vfc_gpis_ros.cli.replay.topics import listing
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings

NODES = {"gpis": SurfaceSettings, "vfc": MotionSettings}
PICK_TOPIC = "/vfc/first_mask"  # on which --mask is handed to the tracker


def choose_settings(
    bag: Bag, options: Namespace
) -> tuple[MotionSettings | None, SurfaceSettings | None, list[str]]:
    """Each pipeline's settings, or None if it has nothing to do; and notes on what is left out."""
    values = read_values(NODES, options.params, options.set)
    gpis, vfc = values["gpis"], values["vfc"]
    given = {"resolution": options.resolution, "world_frame": options.frame}
    gpis |= {name: value for name, value in given.items() if value is not None}
    track = options.track or vfc.get("track") is True
    if options.mask and not track:
        raise InputError("--mask marks the object to track. Add --track.")
    if track and (options.frame or options.only == "surface"):
        raise InputError(
            "--track fuses in a frame of its own. Leave out --frame and --only surface."
        )
    routing = Routing(bag, NODES, values, options.topic)
    seen = routing.surface_topics()
    moving = (
        {}
        if options.only == "surface"
        else routing.motion_topics(seen.get("depth_topics", ()), track)
    )
    if track and not (moving and moving["depth_topics"]):
        needs = "--track needs depth images, and a CameraInfo for them and for any pictures."
        raise InputError(" ".join([needs, *routing.notes, listing(bag)]))
    seen = {} if options.only == "motion" else seen
    if not seen and not moving:
        needs = "The bag has no usable cloud, depth, contacts or video."
        raise InputError(" ".join([needs, *routing.notes, listing(bag)]))
    vfc |= {**moving, "track": track, **({"mask_topics": PICK_TOPIC} if options.mask else {})}
    motion, gpis = MotionSettings.from_values(vfc), gpis | seen
    if track:
        gpis["path_topics"] = "/vfc/path"
        gpis |= {"tracked": True, "world_frame": motion.tracked_frame, "mask_topics": "/vfc/mask"}
    return (
        motion if moving else None,
        SurfaceSettings.from_values(gpis) if seen else None,
        routing.notes,
    )
