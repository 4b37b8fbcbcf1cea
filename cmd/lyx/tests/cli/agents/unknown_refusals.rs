//! A provider that refuses for a reason that lyx does not know.

use std::fs;

use crate::world::*;

#[test]
fn one_task_at_a_time_finds_out_whether_it_has_passed_and_no_attempt_is_spent() {
    let world = World::new();
    world.script(OWN_FILE);
    ["attempts=1", "backoff=1h"].iter().for_each(|setting| world.set("shuttle", setting));
    put(&world.root.join("default.refusal"), "API Error: 418 The moon is full");
    let first = world.client_command(INTENT, &QUICK).spawn().unwrap();
    eventually("the refusal", || world.loom("status").json["limits"][0]["kind"] == "unrecognised");
    let others = ["second", "third"].map(|slug| {
        let mut driver = world.client_command(slug, &QUICK).spawn().unwrap();
        let said = std::io::BufRead::lines(std::io::BufReader::new(driver.stderr.as_mut().unwrap()));
        assert!(said.map_while(Result::ok).any(|line| line.contains("The moon is full")));
        driver
    });
    assert_eq!(world.launches(), "default:cold");

    // The wait ends for all three at once, and the one that tries is refused again.
    let file = sys::fs::entries(&world.hub().join("_meter/limits")).unwrap().remove(0);
    let limit: shuttle::UsageLimit = sys::stored::load(&file).unwrap().unwrap();
    sys::stored::save(&file, &shuttle::UsageLimit { until: sys::clock::now(), ..limit }).unwrap();
    eventually("the second refusal", || world.loom("status").json["limits"][0]["refusals"] == 2);
    assert_eq!(world.launches(), "default:cold default:cold");

    fs::remove_file(world.root.join("default.refusal")).unwrap();
    world.lyx(&["shuttle", "unpark"]).succeeds();
    for driver in others.into_iter().chain([first]) {
        Ran::wait(driver).says("state", "done");
    }
}

#[test]
fn a_step_that_alone_is_refused_tries_a_new_session_and_then_fails_with_the_providers_words() {
    let world = World::new();
    world.set("shuttle", "backoff=10ms");
    put(&world.root.join("last-refusal"), "");
    world.run_client(&QUICK).stops(1, "failed").says("reason", "answers other requests: Not this");
    assert_eq!(world.launches(), "default:cold default:fork default:cold default:fork default:fork");

    fs::remove_file(world.root.join("last-refusal")).unwrap();
    world.resume().lands();
    assert_contains(&world.prompt("implement-6.json"), "\"attempt\": 1");
    world.assert_replays();
}

#[test]
fn the_new_session_of_a_refused_implementer_is_no_copy_of_the_master() {
    let world = World::new();
    ["batch=1", "master=true"].iter().for_each(|setting| world.set("webster", setting));
    world.set("shuttle", "backoff=10ms");
    world.script(r#"on_implement() { touch "$WORLD/last-refusal"; }"#);
    world.run_client(&[]).stops(1, "failed");
    assert_contains(&world.calls(), "master implement");
    assert!(world.launches().replace("default:", "").ends_with("fork fork cold fork fork"), "{}", world.launches());
}
