# The agent for a Jetson. This image has never been built: see docs/jetson.md.
# The base must match the host's JetPack and hold TensorRT with its Python module.
ARG BASE=nvcr.io/nvidia/l4t-jetpack:r36.4.0
FROM ${BASE}

ARG DEBIAN_FRONTEND=noninteractive
ADD --chmod=644 https://raw.githubusercontent.com/ros/rosdistro/master/ros.key /usr/share/keyrings/ros.gpg
RUN . /etc/os-release && echo \
    "deb [signed-by=/usr/share/keyrings/ros.gpg] http://packages.ros.org/ros2/ubuntu $VERSION_CODENAME main" \
    > /etc/apt/sources.list.d/ros2.list
RUN --mount=type=bind,target=/src /src/deploy/install && rm -rf /var/lib/apt/lists/*

# The bundle, the engines and the flight logs belong on volumes under this.
ENV HOME=/data LANG=C.UTF-8
STOPSIGNAL SIGINT
ENTRYPOINT ["/opt/mopt/run"]
CMD ["mopt", "doctor"]
