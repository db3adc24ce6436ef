# From the top of a clone: docker build -f deploy/Dockerfile -t beckon .
# One image is both the server and the gateway.
ARG TRITON=nvcr.io/nvidia/tritonserver:26.12-py3
FROM ${TRITON}

# For a GPU, [train] can export TorchScript, and [tensorrt] plans too.
ARG EXTRAS=""
COPY pyproject.toml README.md LICENSE NOTICE /src/
COPY build /src/build
COPY client /src/client
COPY loadtest /src/loadtest
COPY python_backend /src/python_backend
# The image has a current Triton, so the old one in the pytriton wheel is taken out.
RUN python3 -m pip install --no-cache-dir --break-system-packages --ignore-installed "/src${EXTRAS}" \
    && python3 -m pip uninstall --yes --break-system-packages nvidia-pytriton \
    && rm -r /src \
    && install -d -o 1000 -g 1000 /var/lib/beckon

ENV BECKON_TRITON=/opt/tritonserver BECKON_LOG=json HOME=/tmp
USER 1000:1000
WORKDIR /var/lib/beckon
EXPOSE 8001 8002
ENTRYPOINT ["beckon"]
CMD ["serve", "--host=0.0.0.0", "--metrics-host=0.0.0.0", "--certs=/certs"]
