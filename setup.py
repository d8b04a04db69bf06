from glob import glob

from setuptools import find_packages, setup

NAME = "vfc_gpis_ros"

setup(
    name=NAME,
    version="0.1.0",
    description="Gaussian Process Implicit Surfaces and Vector Field Consensus for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=["numpy", "scipy", "numba", "opencv-python-headless", "rosbags", "tqdm"],
    entry_points={
        "console_scripts": [
            f"vfc-gpis = {NAME}.cli.main:main",
            f"gpis_node = {NAME}.nodes.gpis_node:main",
            f"vfc_node = {NAME}.nodes.vfc_node:main",
        ]
    },
)
