"""Filters keypoint matches into motion fields, and tracks."""

from functools import partial

from vfc_gpis_ros.nodes.pipeline_node import serve
from vfc_gpis_ros.nodes.process import run
from vfc_gpis_ros.pipelines.motion.pipeline import MotionPipeline


def main() -> None:
    run(MotionPipeline.name, partial(serve, MotionPipeline))


if __name__ == "__main__":
    main()
