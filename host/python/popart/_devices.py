"""`popart.DeviceManager`. Every kind of device is the same emulator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ipuemu import Device, InvalidError, launched_ipus, targets
from ipuemu._device import choose

from ._enums import DeviceConnectionType, DeviceSelectionCriterion, DeviceType, SyncPattern

_TARGETS = {"ipu1": "mk1", "ipu2": "mk2", "ipu21": "c600"}
_VERSIONS = {target: version for version, target in _TARGETS.items()}
_CATALOGUE = sorted(targets(), key=lambda target: target != "mk2")


class DeviceInfo:
    """Attaching is bookkeeping: emulated IPUs are never busy."""

    def __init__(
        self,
        device: Device,
        type: DeviceType,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
        id: int = 0,
    ) -> None:
        self._device = device
        self.type = type
        self.connectionType = connectionType
        self.id = id
        self.isAttached = connectionType == DeviceConnectionType.Always

    @property
    def numIpus(self) -> int:
        return self._device.ipus

    @property
    def tilesPerIPU(self) -> int:
        return self._device.tiles

    tilesPerIpu = tilesPerIPU

    @property
    def ipuVersion(self) -> str:
        return _VERSIONS.get(self._device.target, "ipu2")

    version = ipuVersion

    @property
    def numWorkerContexts(self) -> int:
        return int(self._device.figure("workers"))

    @property
    def driverIds(self) -> list[int]:
        return list(range(self.numIpus))

    def attach(self) -> bool:
        self.isAttached = True
        return True

    tryAttachUntilTimeout = attach

    def detach(self) -> None:
        self.isAttached = False

    def __enter__(self) -> DeviceInfo:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()

    def __repr__(self) -> str:
        return f"DeviceInfo({self.type.name}, {self._device})"


def _from_options(type: DeviceType, options: Mapping[str, Any] | None) -> DeviceInfo:
    """Numbers may come as strings. `target` and `executor` are ipuemu's own keys."""
    given = {key: value for key, value in (options or {}).items() if value is not None}
    device = Device(
        int(given.get("numIPUs", 1)),
        target=given.get("target")
        or choose("ipuVersion", given.get("ipuVersion", "ipu2"), _TARGETS),
        tiles=int(given.get("tilesPerIPU", 0)),
        executor=given.get("executor", "fused"),
    )
    is_offline = type == DeviceType.OfflineIpu
    connection = DeviceConnectionType.Never if is_offline else DeviceConnectionType.Always
    return DeviceInfo(device, type, connection)


class DeviceManager:
    def createCpuDevice(self) -> DeviceInfo:
        return _from_options(DeviceType.Cpu, None)

    def createIpuModelDevice(self, opts: Mapping[str, Any] | None = None) -> DeviceInfo:
        return _from_options(DeviceType.IpuModel, opts)

    def createSimDevice(self, opts: Mapping[str, Any] | None = None) -> DeviceInfo:
        return _from_options(DeviceType.Sim, opts)

    def createOfflineIPUDevice(self, opts: Mapping[str, Any] | None = None) -> DeviceInfo:
        return _from_options(DeviceType.OfflineIpu, opts)

    def enumerateDevices(
        self,
        pattern: SyncPattern = SyncPattern.Full,
        numIpus: int = 1,
        deviceType: DeviceType = DeviceType.Ipu,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
        tilesPerIPU: int | None = 0,
    ) -> list[DeviceInfo]:
        """One for each target that has enough tiles, the best match first; under `ipuemu launch`,
        none that needs more ranks than there are."""
        if numIpus < 1 or 0 < launched_ipus() < numIpus:
            return []
        found = []
        for id, target in enumerate(_CATALOGUE, start=(numIpus - 1) * len(_CATALOGUE)):
            tiles = Device(target=target).tiles
            if tiles >= (tilesPerIPU or 0):
                device = Device(numIpus, target=target, tiles=tilesPerIPU)
                info = DeviceInfo(device, deviceType, connectionType, id)
                info.detach()
                found.append((tiles != tilesPerIPU, id, info))
        return [info for *_, info in sorted(found)]

    def tryAcquireAvailableDevice(
        self,
        numIpus: int = 1,
        tilesPerIpu: int | None = 0,
        pattern: SyncPattern = SyncPattern.Full,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
        selectionCriterion: DeviceSelectionCriterion = DeviceSelectionCriterion.First,
    ) -> DeviceInfo | None:
        """Always the first that matches, so that figures do not change from run to run."""
        found = self.enumerateDevices(pattern, numIpus, DeviceType.Ipu, connectionType, tilesPerIpu)
        return _acquired(found[0]) if found else None

    def acquireAvailableDevice(
        self,
        numIpus: int = 1,
        tilesPerIpu: int | None = 0,
        pattern: SyncPattern = SyncPattern.Full,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
        selectionCriterion: DeviceSelectionCriterion = DeviceSelectionCriterion.First,
    ) -> DeviceInfo:
        if device := self.tryAcquireAvailableDevice(numIpus, tilesPerIpu, pattern, connectionType):
            return device
        if 0 < launched_ipus() < numIpus:
            reason = f"{launched_ipus()} IPUs were launched: use ipuemu launch --ipus {numIpus}"
        else:
            reason = f"no target has {tilesPerIpu} tiles" if numIpus > 0 else "ask for 1 or more"
        raise InvalidError(f"Failed to acquire device with {numIpus} IPUs: {reason}")

    def tryAcquireDeviceById(
        self,
        id: int,
        pattern: SyncPattern = SyncPattern.Full,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
    ) -> DeviceInfo | None:
        """Ids go through the targets with one IPU, then with two, and so on."""
        extra_ipus, index = divmod(id, len(_CATALOGUE))
        found = self.enumerateDevices(pattern, extra_ipus + 1, DeviceType.Ipu, connectionType)
        return _acquired(found[index]) if found else None

    def acquireDeviceById(
        self,
        id: int,
        pattern: SyncPattern = SyncPattern.Full,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
    ) -> DeviceInfo:
        if device := self.tryAcquireDeviceById(id, pattern, connectionType):
            return device
        raise InvalidError(f"Failed to acquire device with id '{id}': see enumerateDevices()")

    def setOnDemandAttachTimeout(self, attachTimeout: float) -> None:
        """Has no effect, since attaching never waits."""


def _acquired(device: DeviceInfo) -> DeviceInfo:
    if device.connectionType == DeviceConnectionType.Always:
        device.attach()
    return device
