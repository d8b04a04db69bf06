from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "vfc_gpis_ros"
X86_LINUX = "sys_platform == 'linux' and platform_machine == 'x86_64'"
ELSEWHERE = "sys_platform != 'linux' or platform_machine != 'x86_64'"
LINES = Path("requirements.txt").read_text(encoding="utf-8").splitlines()
REQUIREMENTS = [line.partition("#")[0].strip() for line in LINES]

setup(
    name=NAME,
    version="0.1.0",
    description="Gaussian Process Implicit Surfaces and Vector Field Consensus for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["py.typed"],
        f"{NAME}.nodes": ["*.xml"],
        f"{NAME}.cli.report": ["*.html", "*.css", "*.js"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[*filter(None, REQUIREMENTS), "opencv-python-headless>=4.5.4.60"],
    extras_require={
        # The CPU build is a third of the size, but exists for one platform only.
        "open3d": [f"open3d-cpu>=0.17; {X86_LINUX}", f"open3d>=0.17; {ELSEWHERE}"],
        "test": ["pytest>=8", "hypothesis>=6.100", "playwright>=1.40", "psutil>=5.9", "pyyaml>=6"],
        "lint": ["ruff~=0.17.8", "mypy~=2.5.0", "import-linter>=2.1"],
    },
    entry_points={
        "console_scripts": [
            f"vfc-gpis = {NAME}.cli.main:main",
            f"gpis_node = {NAME}.nodes.gpis_node:main",
            f"vfc_node = {NAME}.nodes.vfc_node:main",
            f"sim_node = {NAME}.nodes.sim_node:main",
        ]
    },
)
