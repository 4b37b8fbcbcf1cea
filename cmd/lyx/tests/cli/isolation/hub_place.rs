//! Where a hub is put, and who may look into it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::world::*;

fn mode_of(folder: &Path) -> u32 {
    folder.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_hub_is_as_private_as_its_checkout_and_an_older_one_becomes_so() {
    let world = World::new();
    fs::set_permissions(&world.repo, Permissions::from_mode(0o700)).unwrap();
    world.fabric("adopt").succeeds();
    assert_eq!(mode_of(&world.hub()), 0o700);

    fs::set_permissions(world.hub(), Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(&world.repo, Permissions::from_mode(0o750)).unwrap();
    world.quick().lands();
    assert_eq!(mode_of(&world.hub()), 0o750);
}

#[test]
fn the_hub_of_a_submodule_lies_outside_its_superproject() {
    let world = World::new();
    world.add_submodule();
    let library = world.repo.join("lib");
    assert_eq!(PathBuf::from(world.fabric_in(&library, "adopt").succeeds().text("hub")), world.root.join("lib-hub"));
    world.git(&["clean", "-ffdx"]);
    world.fabric_in(&library, "status").succeeds();
}

#[test]
fn a_hubs_place_can_be_chosen_but_not_where_git_would_delete_it() {
    let world = World::new();
    world.fabric("adopt --hub inside").fails("bad_input").says("error", "git clean");
    world.fabric("adopt --hub ../bin").fails("bad_input").says("error", "not an empty folder");
    let hub = world.root.join("far/away");
    assert_eq!(PathBuf::from(world.fabric("adopt --hub ../far/away").succeeds().text("hub")), hub);
    world.fabric("adopt --hub ../far/away").succeeds();
    world.fabric("adopt --hub ../other").fails("wrong_state").says("hints", "reconcile --hub");
    assert_eq!(PathBuf::from(world.quick().lands().text("warp")), hub.join(SLUG));
    assert!(!world.hub().exists());
}

#[test]
fn a_checkout_with_the_longest_of_names_gets_a_hub() {
    let world = World::named(&"é".repeat(126), &[]);
    world.quick().lands();
}
