"""Tools that prepare a boot or start one: the three that make an initramfs, and reboot."""

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, Change, Reboot, lines, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.repository import family

_IMAGE = "An initramfs of a simulated machine. A boot reads modprobe.d itself.\n"


def update_initramfs(seen: Observed, args: Args, env: Env) -> Answer | Change:
    given, release = parse("-u -c -v -k=", args), seen.machine.kernel
    if not given.keys() & {"u", "c"} or given.get("k", "all") not in ("all", release):
        raise NotUnderstood
    image = f"/boot/initrd.img-{release}"
    said = printed(f"update-initramfs: Generating {image}")
    if is_root(seen, env):
        return _made(image, said)
    errors = (
        f"/usr/sbin/mkinitramfs: cannot create {image}.new: Permission denied",
        f"update-initramfs: failed for {image} with 1.",
    )
    return Answer(said.stdout, lines(errors), 1)


def dracut(seen: Observed, args: Args, env: Env) -> Answer | Change:
    given = parse(
        "-f|--force -q|--quiet -v|--verbose --regenerate-all --kver=", args, operands=True
    )
    release = seen.machine.kernel
    is_suse = "suse" in family(seen.machine)
    usual = f"/boot/initrd-{release}" if is_suse else f"/boot/initramfs-{release}.img"
    image, *releases = given[""] or [usual]
    if {*releases, given.get("kver", release)} != {release} or not image.startswith("/boot/"):
        raise NotUnderstood
    if "force" not in given and image == usual:
        return refused(f"dracut: Will not override existing initramfs ({image}) without --force")
    if not is_root(seen, env):
        return refused("dracut: No permission to write to /boot.")
    return _made(image, Answer())


def mkinitcpio(seen: Observed, args: Args, env: Env) -> Answer | Change:
    given = parse("-P|--allpresets -p|--preset=", args)
    if not given or given.get("preset", "linux") != "linux":
        raise NotUnderstood
    image = "/boot/initramfs-linux.img"
    if not is_root(seen, env):
        return refused(f"==> ERROR: Invalid option -g -- '{image}' must be writable")
    said = printed(
        "==> Building image from preset: /etc/mkinitcpio.d/linux.preset: 'default'",
        f"==> Starting build: '{seen.machine.kernel}'",
        "==> Initcpio image generation successful",
    )
    return _made(image, said)


def reboot(seen: Observed, args: Args, env: Env) -> Answer | Reboot:
    if parse("-f|--force --no-wall", args, operands=True)[""] not in ([], ["now"]):
        raise NotUnderstood
    if not is_root(seen, env):
        return refused("Call to Reboot failed: Interactive authentication required.")
    return Reboot()


def _made(image: str, answer: Answer) -> Change:
    return Change(answer, {"files": {image: _IMAGE}})
