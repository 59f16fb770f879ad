import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Api } from "./api.ts";

const PROVISIONER = "rig.test/folders";
const VOLUMES = "/api/v1/persistentvolumes";

/** A default StorageClass that binds on first use, with a new folder for each claim. */
export async function provisionVolumes(api: Api, folder: string): Promise<void> {
  await api.send("POST", "/apis/storage.k8s.io/v1/storageclasses", {
    metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: PROVISIONER,
    volumeBindingMode: "WaitForFirstConsumer",
  });

  void api.follow("/api/v1/persistentvolumeclaims", async ({ metadata, spec }) => {
    const { name, namespace, uid, annotations = {} } = metadata;
    if (spec.volumeName || annotations["volume.kubernetes.io/storage-provisioner"] !== PROVISIONER) return;
    await api.send("POST", VOLUMES, {
      metadata: { name: `pvc-${uid}`, annotations: { "pv.kubernetes.io/provisioned-by": PROVISIONER } },
      spec: {
        claimRef: { name, namespace, uid },
        storageClassName: spec.storageClassName,
        accessModes: spec.accessModes,
        capacity: spec.resources.requests,
        persistentVolumeReclaimPolicy: "Delete",
        hostPath: { path: join(folder, `pvc-${uid}`), type: "DirectoryOrCreate" },
      },
    });
  });

  void api.follow(VOLUMES, async ({ metadata, spec, status }) => {
    const ours = metadata.annotations?.["pv.kubernetes.io/provisioned-by"] === PROVISIONER;
    if (!ours || status.phase !== "Released" || spec.persistentVolumeReclaimPolicy !== "Delete") return;
    await rm(join(folder, metadata.name), { recursive: true, force: true });
    await api.send("DELETE", `${VOLUMES}/${metadata.name}`);
  });
}
