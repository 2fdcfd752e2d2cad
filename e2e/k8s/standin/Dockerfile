# Stand-ins for the two images that images/Dockerfile starts from, so that it builds with no registry.

FROM scratch AS debian
ADD debian.tar /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# The toolchain and its caches are mounted from the host.
FROM debian AS golang
ENV PATH=/usr/local/go/bin:$PATH GOMODCACHE=/go/modules GOCACHE=/go/cache GOPROXY=off

# The user, groups, paths and variables of ghcr.io/actions/actions-runner.
FROM debian AS base
ENV RUNNER_MANUALLY_TRAP_SIG=1 ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT=1
RUN groupadd --gid 123 docker && \
    useradd --create-home --uid 1001 --groups docker runner && \
    chmod 777 /home/runner
WORKDIR /home/runner
COPY --chown=runner:docker home/ ./
USER runner
