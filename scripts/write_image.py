"""Usage: write_image.py ARCHIVE NAME:TAG prof-linux-ARCH...

Writes an OCI archive with an image for each binary, which holds only /prof. The same binaries give
the same bytes: there are no dates or owners, and no compressor whose version could matter.
"""

import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path

Files = dict[str, bytes]
Document = dict[str, object]
MEDIA_TYPE = "application/vnd.oci.image."


def tar_of(files: Files, mode: int) -> bytes:
    result = io.BytesIO()
    with tarfile.open(fileobj=result, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = mode
            tar.addfile(entry, io.BytesIO(content))
    return result.getvalue()


def encode(document: Document) -> bytes:
    return json.dumps(document, sort_keys=True).encode()


def versioned(kind: str, **fields: object) -> bytes:
    return encode({"schemaVersion": 2, "mediaType": MEDIA_TYPE + kind, **fields})


def add_blob(files: Files, kind: str, content: bytes) -> Document:
    """Gives the blob's descriptor."""
    digest = hashlib.sha256(content).hexdigest()
    files[f"blobs/sha256/{digest}"] = content
    return {"mediaType": MEDIA_TYPE + kind, "digest": f"sha256:{digest}", "size": len(content)}


def add_image(files: Files, binary: Path) -> Document:
    platform = {"os": "linux", "architecture": binary.name.removeprefix("prof-linux-")}
    layer = add_blob(files, "layer.v1.tar", tar_of({"prof": binary.read_bytes()}, 0o755))
    config = add_blob(files, "config.v1+json", encode({
        **platform, "config": {"Entrypoint": ["/prof"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]}}))
    manifest = versioned("manifest.v1+json", config=config, layers=[layer])
    return {**add_blob(files, "manifest.v1+json", manifest), "platform": platform}


def main(archive: str, name: str, *binaries: str) -> None:
    files = {"oci-layout": encode({"imageLayoutVersion": "1.0.0"})}
    images = [add_image(files, Path(binary)) for binary in binaries]
    index = add_blob(files, "index.v1+json", versioned("index.v1+json", manifests=images))
    index["annotations"] = {"io.containerd.image.name": name,
                            "org.opencontainers.image.ref.name": name.rpartition(":")[2]}
    files["index.json"] = versioned("index.v1+json", manifests=[index])
    Path(archive).write_bytes(tar_of(files, 0o644))


if __name__ == "__main__":
    main(*sys.argv[1:])
