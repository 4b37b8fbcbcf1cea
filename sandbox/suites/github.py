"""Pull requests and issues, against the loopback GitHub."""

import json
import subprocess
import unittest
from pathlib import Path

from fakes.github.http_server import Request
from fakes.github.server import GitHub
from harness.github_rig import GitHubRig
from harness.rig import Json, workers_of


class Start(GitHubRig):
    def test_a_task_starts_from_the_remote_when_the_local_branch_is_behind(self) -> None:
        theirs = self.ann_pushes("main", "theirs.txt")
        self.script("on_implement() { cp theirs.txt 1.txt; report; }")
        self.assertEqual(self.remote("rev-parse", f"{self.propose().head}^"), [theirs])

    def test_unpushed_commits_stay_out_of_the_pull_request_and_on_the_local_branch(self) -> None:
        mine = self.commit("private.txt", "mine")
        self.assertEqual(self.files(self.propose()), ["1.txt"])
        self.assert_ends_when_merged()
        self.assertEqual(self.sh("git", "rev-parse", "main"), mine)
        self.assert_says(self.loom("status")["notes"], "main here has not followed")

    def test_the_base_may_be_a_branch_that_only_the_remote_has(self) -> None:
        self.ann_pushes("release", "release.txt")
        pull = self.propose("--base", "release")
        self.assertEqual((pull.base, self.files(pull)), ("release", ["1.txt", "release.txt"]))


class Life(GitHubRig):
    def test_one_pull_request_has_the_summary_and_running_again_changes_nothing(self) -> None:
        pull, status = self.propose(), self.loom("status")
        self.assertEqual(status["pull_request"], {"number": 1, "url": f"{self.github.web}/pull/1"})
        self.assertEqual(f"# {pull.title}\n\n{pull.body}", Path(status["weft"], "summary.md").read_text().strip())
        self.assertRegex(pull.head, "^lyx/add-[0-9a-f]+$")
        self.assertEqual(self.subjects(pull), ["Add"])

        self.github.requests.clear()
        self.propose()
        self.assertEqual([it.path for it in self.github.requests if it.method != "GET" and "upload" not in it.path], [])
        self.assertEqual(self.calls(), ["implement", "judge"])

    def assert_a_merge_ends_the_task(self, method: str, delete_branch: bool) -> None:
        self.commit("notes.md", "committed")
        self.sh("git", "push", "--quiet", self.github.repository, "main")
        (self.repo / "notes.md").write_text("edited")
        (self.repo / "staged.md").write_text("staged")
        self.sh("git", "add", "staged.md")
        self.propose()
        self.assert_ends_when_merged(method, delete_branch)
        self.assertEqual([self.sh("git", "rev-parse", "main")], self.remote("rev-parse", "main"))
        self.assertEqual(self.sh("git", "status", "--porcelain"), " M notes.md\nA  staged.md")
        self.assertEqual((self.repo / "notes.md").read_text(), "edited")
        self.assertEqual(self.lyx("fabric", "remove", "add")["rescued"], [])

    def test_a_squash_ends_the_task_and_the_local_branch_follows(self) -> None:
        self.assert_a_merge_ends_the_task("squash", delete_branch=False)

    def test_so_does_a_merge_commit_whose_branch_is_deleted(self) -> None:
        self.assert_a_merge_ends_the_task("merge", delete_branch=True)

    def test_closing_blocks_the_run_and_reopening_lets_it_go_on(self) -> None:
        self.github.close(self.propose().number)
        run = self.run_pr()
        self.assertEqual(run["state"], "blocked")
        self.assert_says(run, "closed without being merged", "loom abandon")
        self.github.reopen(1)
        self.propose()
        self.assert_ends_when_merged(delete_branch=True)

    def test_abandoning_leaves_the_remotes_branch_and_the_next_task_gets_its_own(self) -> None:
        first = self.propose()
        self.github.close(1)
        self.loom("abandon")
        self.assertEqual(self.run_pr()["pull_request"]["number"], 2)
        self.assertEqual(set(self.github.bare.branches()), {"main", first.head, self.github.pulls[1].head})

    def test_the_text_is_kept_current_until_someone_edits_it(self) -> None:
        pull = self.propose()
        self.github.comment(1, "ann", "More")
        self.github.status(pull.head_sha, "ci", "failure", "Red")
        self.assert_says(self.propose().body, "1.txt (+2 -0)", "Revised:\n- for 1 request by reviewers")
        pull.body = "In ann's words"
        self.github.comment(1, "ann", "Still more")
        self.assertEqual((self.propose().body, len(self.subjects(pull))), ("In ann's words", 3))

    def test_the_text_is_kept_current_after_a_run_that_never_heard_that_it_was_opened(self) -> None:
        def kill_the_driver(request: Request) -> None:
            if request.method == "POST" and request.path.endswith("/pulls") and not request.is_empty_post():
                driver.kill()

        self.github.before_answering = kill_the_driver
        driver = self.start(*self.words())
        driver.communicate()
        self.github.comment(1, "ann", "More")
        self.assert_says(self.propose().body, "1.txt (+2 -0)")

    def test_a_watching_run_can_be_paused_and_sees_a_comment_and_a_merge(self) -> None:
        self.configure("watch=1m")
        driver = self.start(*self.words())
        self.eventually("the pull request", lambda: self.github.pulls)
        self.loom("pause")
        self.assertEqual(self.finish(driver, code=4)["state"], "paused")

        driver, first = self.start(*self.words()), self.github.head_of(1)
        self.github.comment(1, "ann", "More")
        self.eventually("a further commit", lambda: self.github.head_of(1) != first)
        commit = self.github.merge(1)
        self.assertEqual(self.finish(driver)["landed"], commit)

    def test_rewinding_is_refused_and_amending_adds_a_commit(self) -> None:
        self.script('on_implement() { echo work >"$CALL.txt"; report; }')
        first = self.propose().head_sha
        self.assert_says(self.loom("rewind", "--to", "Webster", code=1), "pull request")
        self.loom("amend", "And a second file")
        self.assertEqual(self.lyx("run", "--task", "add", code=3)["state"], "waiting")
        (pull,) = self.github.pulls
        self.assertEqual((self.remote("rev-parse", f"{pull.head}^"), self.files(pull)), ([first], ["1.txt", "2.txt"]))
        commit = self.github.merge(1)
        self.assertEqual(self.lyx("run", "--task", "add")["landed"], commit)
        self.assertTrue(self.loom("replay")["identical"])

    def test_a_fork_opens_a_pull_request_of_its_own(self) -> None:
        first = self.propose().head_sha
        self.loom("fork", "--slug", "other", "--at", "Finalize", "--land", "pr")
        self.assertEqual(self.lyx("run", "--task", "other", code=3)["pull_request"]["number"], 2)
        self.assertEqual(self.github.head_of(1), first)


class Remarks(GitHubRig):
    def test_what_writers_say_is_answered_once_and_what_others_say_never(self) -> None:
        pull, github = self.propose(), self.github
        github.page_limit = 2
        for login, role in [("boss", "admin"), ("keeper", "maintain"), ("reader", "read"), ("sorter", "triage")]:
            github.add_user(login, role)
        github.add_user("robot[bot]", "write", "Bot")
        for login in ("reader", "sorter", "stranger", "robot[bot]"):
            github.comment(1, login, "noise")
            github.review(1, login, "CHANGES_REQUESTED", "noise", [("1.txt", 1, "noise")])
        for state in ("PENDING", "APPROVED", "DISMISSED"):
            github.review(1, "ann", state, "noise")
        self.propose()
        self.assertEqual(self.calls(), ["implement", "judge"])

        github.review(1, "ann", "CHANGES_REQUESTED", "Too short", [("1.txt", 1, "Misspelt")])
        github.review(1, "keeper", "COMMENTED", "Too plain")
        github.comment(1, "boss", "Too late")
        self.propose()
        self.assert_says(self.prompt("round-1"), "Too short", "1.txt:1", "Misspelt", "Too plain", "Too late")
        self.assertNotIn("noise", self.prompt("round-1"))
        self.propose()
        self.assertEqual(self.calls(), ["implement", "judge", "round", "judge"])
        self.assertEqual(self.subjects(pull), ["Add", "Address review feedback"])
        self.assert_ends_when_merged()

    def test_remarks_are_still_heard_after_one_that_needed_no_change(self) -> None:
        self.script('on_round() { [ "$CALL" = 1 ] || echo more >>1.txt; approve review; report; }')
        pull = self.propose()
        self.github.comment(1, "ann", "Is this tested?")
        self.assertEqual(self.subjects(self.propose()), ["Add"])
        self.github.comment(1, "ann", "One more thing")
        self.propose()
        self.assertEqual(self.subjects(pull), ["Add", "Address review feedback"])

    def test_a_reply_comes_with_its_thread_and_its_code(self) -> None:
        self.propose()
        self.github.review(1, "robot[bot]", "COMMENTED", "", [("1.txt", 1, "This may overflow")])
        self.github.reply(1, "ann", "Yes, fix this")
        self.propose()
        self.assert_says(self.prompt("round-1"), "Yes, fix this", "> robot[bot]: This may overflow", "> +card 1")

    def test_praise_and_an_approvers_nits_ask_for_nothing(self) -> None:
        self.propose()
        self.github.comment(1, "ann", "LGTM, thanks!")
        for state in ("APPROVED", "DISMISSED"):
            self.github.review(1, "ann", state, "", [("1.txt", 1, "nit: a better name one day")])
        self.propose()
        self.assertEqual(self.calls(), ["implement", "judge"])

    def test_a_check_that_has_failed_in_the_merge_queue_is_answered_once(self) -> None:
        self.github.throw_out_of_merge_queue(self.propose().number, "integration", "##[error]Two and two clash\n")
        self.propose()
        self.propose()
        self.assert_says(self.prompt("round-1"), "In the merge queue", "`integration`", "Two and two clash")
        self.assertEqual(self.calls(), ["implement", "judge", "round", "judge"])

    def test_failed_checks_and_statuses_are_answered_and_no_others(self) -> None:
        head, github = self.propose().head_sha, self.github
        github.page_limit = 2
        github.check_run(head, "noise-rerun", "failure")
        for name, conclusion in [("rerun", "success"), ("running", None), ("skipped", "skipped"), ("off", "cancelled")]:
            github.check_run(head, f"noise-{name}", conclusion)
        for state in ("pending", "success"):
            github.status(head, f"noise-{state}", state, None)
        self.propose()
        self.assertEqual(self.calls(), ["implement", "judge"])

        log = "2026-01-01T00:00:00.0Z two is not three\n2026-01-01T00:00:01.0Z ##[error]Exit 1\nnoise of cleaning up\n"
        github.check_run(head, "unit", "failure", "One failed", [("1.txt", 1, "Unused")], log)
        github.check_run(head, "slow", "timed_out")
        github.check_run(
            head, "hung", "cancelled", "", [(".github", 1, "The job has exceeded the maximum execution time")]
        )
        github.status(head, "deploy", "error", "No room")
        self.propose()
        self.propose()
        said = ["`unit`", "One failed", "1.txt:1: Unused", "two is not three", "`slow`", "`deploy`", "No room"]
        self.assert_says(self.prompt("round-1"), "`hung`", *said)
        self.assertNotIn("noise", self.prompt("round-1"))
        self.assertEqual(self.calls(), ["implement", "judge", "round", "judge"])

    def test_a_token_that_cannot_read_checks_still_hears_reviewers(self) -> None:
        self.github.can_read_checks = False
        self.github.comment(self.propose().number, "ann", "Rename it")
        self.propose()
        self.assert_says(self.prompt("round-1"), "Rename it")

    def test_a_look_at_which_nothing_has_changed_is_free_of_the_rate_limit(self) -> None:
        self.propose()
        self.propose()
        self.propose()
        used = self.github.used
        self.propose()
        self.assertEqual(self.github.used, used)

    def test_a_jobs_last_error_line_reaches_the_agent(self) -> None:
        self.github.check_run(self.propose().head_sha, "lint", "failure", log="Linting\n##[error]1.txt is too short\n")
        self.propose()
        self.assert_says(self.prompt("round-1"), "1.txt is too short")

    def test_rounds_are_bounded_until_a_retry(self) -> None:
        self.configure("rounds=1")
        pull = self.propose()
        self.github.comment(1, "ann", "First")
        self.propose()
        self.github.comment(1, "ann", "Second")
        run = self.run_pr()
        self.assertEqual((run["state"], self.calls().count("round")), ("blocked", 1))
        self.assert_says(run, "Second", "loom retry")
        self.loom("retry")
        self.propose()
        self.assert_says(self.prompt("round-2"), "Second")
        self.assertEqual(len(self.subjects(pull)), 3)
        self.assert_ends_when_merged()

    def test_each_commit_of_an_elevated_change_is_approved_before_it_is_pushed(self) -> None:
        self.assert_says(self.run_pr("--risk", "elevated")["hints"], "loom approve")
        self.assertEqual(list(self.github.bare.branches()), ["main"])
        self.loom("approve")
        pull = self.propose()
        self.github.comment(1, "ann", "More")
        self.assert_says(self.run_pr()["hints"], "loom approve")
        self.assertEqual(len(self.subjects(pull)), 1)
        self.loom("approve")
        self.assertEqual(len(self.subjects(self.propose())), 2)
        self.assert_ends_when_merged()

    def test_a_merge_ends_a_task_whose_next_commit_waits_for_an_approval(self) -> None:
        self.run_pr("--risk", "elevated")
        self.loom("approve")
        self.propose()
        self.github.comment(1, "ann", "More")
        self.assert_says(self.run_pr()["hints"], "loom approve")
        self.assert_ends_when_merged()
        self.assert_says(self.lyx("fabric", "remove", "add", code=1), "--force")

    def test_a_commit_that_the_merge_came_too_soon_for_is_not_removed_unasked(self) -> None:
        self.github.protect(self.propose().head)
        self.github.comment(1, "ann", "More")
        self.assert_says(self.run_pr(), "did not take the pull request's branch")
        self.assert_ends_when_merged()
        self.assert_says(self.lyx("fabric", "remove", "add", code=1), "--force")


class OtherPeoplesCommits(GitHubRig):
    def test_a_parent_that_moves_is_merged_in_only_when_it_conflicts(self) -> None:
        first = self.propose().head_sha
        self.ann_pushes("main", "other.txt")
        self.run_pr()
        self.assertEqual(self.propose().head_sha, first)

        theirs = self.ann_pushes("main", "1.txt")
        self.run_pr()  # GitHub finds a conflict only after it was first asked.
        pull = self.propose()
        self.assertEqual(self.remote("rev-parse", f"{pull.head}^@"), [first, theirs])
        self.assertEqual(self.remote("show", f"{pull.head}:1.txt"), ["both"])
        self.assertEqual(self.calls(), ["implement", "judge", "resolve", "judge"])
        self.assert_ends_when_merged()

    def test_an_answer_and_a_merge_of_the_parent_are_commits_of_their_own(self) -> None:
        self.propose()
        theirs = self.ann_pushes("main", "other.txt")
        self.github.comment(1, "ann", "More")
        pull = self.propose()
        self.assertEqual(self.subjects(pull), ["Add", "Address review feedback", "Merge branch 'main'"])
        for commit, changed in [(f"{pull.head}^", "1.txt"), (pull.head, "other.txt")]:
            self.assertEqual(self.remote("diff", "--name-only", f"{commit}^", commit), [changed])
        self.assertEqual(self.remote("rev-parse", f"{pull.head}^2"), [theirs])
        self.assert_ends_when_merged()

    def test_an_answer_that_is_rejected_after_the_merge_is_in_no_commit_that_is_pushed(self) -> None:
        self.propose()
        self.ann_pushes("main", "other.txt")
        self.github.comment(1, "ann", "More")
        self.script("""on_round() { if [ $CALL = 1 ]; then echo secret; else echo fine; fi >1.txt; approve review; report; }
                       on_judge() { if grep -q secret 1.txt; then block leak; else approve; fi; }""")
        pull = self.propose()
        self.assertEqual(self.remote("show", f"{pull.head}:1.txt"), ["fine"])
        self.assertEqual(self.remote("log", "--format=%s", "--diff-merges=first-parent", "-Ssecret", pull.head), [])

    def test_a_commit_on_the_branch_is_taken_in_before_the_next(self) -> None:
        pull = self.propose()
        theirs = self.ann_pushes(pull.head, "ann.txt")
        self.propose()
        self.assertEqual(self.github.head_of(1), theirs)
        self.github.comment(1, "ann", "More")
        self.propose()
        self.assertEqual(self.remote("rev-parse", f"{pull.head}^"), [theirs])
        self.assertEqual(self.files(pull), ["1.txt", "ann.txt"])
        self.assert_ends_when_merged()

    def test_a_merge_of_the_parent_by_githubs_button_is_taken_in_and_is_not_the_tasks_change(self) -> None:
        pull, bare = self.propose(), self.github.bare
        updated = bare.merge(pull.head_sha, self.ann_pushes("main", "other.txt"), "Update")
        bare.git("update-ref", f"refs/heads/{pull.head}", str(updated))
        self.github.comment(1, "ann", "More")
        self.assertNotIn("other.txt", str(self.propose().body))
        self.assertEqual(self.remote("rev-parse", f"{pull.head}^@"), [updated])
        self.assert_ends_when_merged()

    def test_a_commit_that_comes_just_before_the_push_is_not_overwritten(self) -> None:
        def push_first(request: Request) -> None:
            if request.query.get("service") == "git-receive-pack" and not theirs:
                theirs.append(self.ann_pushes(pull.head, "ann.txt"))

        theirs: list[str] = []
        pull = self.propose()
        self.github.before_answering = push_first
        self.github.comment(1, "ann", "More")
        self.propose()
        self.assertEqual((self.remote("rev-parse", f"{pull.head}^"), self.files(pull)), (theirs, ["1.txt", "ann.txt"]))
        self.assertEqual(self.remote("show", f"{pull.head}:1.txt"), ["card 1", "answer 1"])
        self.assert_ends_when_merged()

    def test_a_conflicting_commit_on_the_branch_waits_for_a_person_and_is_kept(self) -> None:
        pull = self.propose()
        self.github.comment(1, "ann", "More")
        self.script("afterwards() { [ $ROLE != round ] || hold round; }")
        driver = self.start(*self.words())
        self.await_hold("round")
        theirs = self.ann_pushes(pull.head, "1.txt")
        self.release("round")
        run = self.finish(driver, code=3)
        self.assert_says(run, "conflicts with the task", "merge-stage")
        self.assertEqual(self.github.head_of(1), theirs)

        Path(run["warp"], "1.txt").write_text("by hand\n")
        self.lyx("fabric", "merge-stage", "1.txt", "--task", "add")
        self.lyx("fabric", "merge", "--continue", "add")
        self.propose()
        self.assertEqual(self.remote("rev-parse", f"{pull.head}^"), [theirs])
        self.assertEqual(self.remote("show", f"{pull.head}:1.txt"), ["by hand"])
        self.assert_ends_when_merged()


class Faults(GitHubRig):
    def test_both_rate_limits_are_waited_out(self) -> None:
        self.github.fail_next("GET", "/pulls$", "primary_limit")
        self.github.fail_next("POST", "/pulls$", "secondary_limit", times=2)
        self.propose()
        self.assertEqual((self.posts(), self.github.impatient), (3, 0))

    def test_a_502_is_tried_again(self) -> None:
        for method in ("GET", "POST"):
            self.github.fail_next(method, "/pulls$", "server_error")
        self.propose()
        self.assertEqual(self.posts(), 2)

    def test_a_brief_outage_does_not_fail_the_trial_of_the_token(self) -> None:
        self.github.fail_next("GET", "/info/refs$", "server_error")
        self.github.trials_to_fail = 1
        self.propose()
        self.assertEqual(self.github.trials_to_fail, 0)

    def test_a_lasting_outage_makes_the_run_wait(self) -> None:
        self.propose()
        self.github.fail_next("GET", "/pulls/1$", "server_error", times=4)
        run = self.run_pr()
        self.assertEqual(run["state"], "waiting")
        self.assert_says(run, "it answers 502")
        self.assert_ends_when_merged()

    def test_lost_replies_make_one_commit_and_one_pull_request(self) -> None:
        for path in ("/git-receive-pack$", "/pulls$"):
            self.github.fail_next("POST", path, "lost_reply")
        self.assertEqual((self.subjects(self.propose()), self.posts()), (["Add"], 1))

    def posts(self) -> int:
        posts = [it for it in self.github.requests if it.method == "POST" and not it.is_empty_post()]
        return sum(it.path.endswith("/pulls") for it in posts)


class Tokens(GitHubRig):
    def assert_refused(self, *parts: str) -> None:
        self.assert_says(self.run_pr(code=1), *parts)
        self.assertFalse((self.home / "calls").exists())

    def stand_in_for_gh(self, token: str) -> None:
        gh = self.home / "bin/gh"
        gh.parent.mkdir(exist_ok=True)
        host = self.github.web.split("/")[2]
        gh.write_text(f'#!/bin/sh\n[ "$*" = "auth token --hostname {host}" ] && echo {token}\n')
        gh.chmod(0o755)
        self.env["PATH"] = f"{gh.parent}:{self.env['PATH']}"

    def test_a_read_only_wrong_or_missing_token_is_refused_before_any_agent_is_called(self) -> None:
        self.github.can_push = False
        self.assert_refused("the token from GH_TOKEN may not push")
        self.env["GH_TOKEN"] = "wrong"
        self.assert_refused("the token from GH_TOKEN is wrong")
        del self.env["GH_TOKEN"]
        self.assert_refused("there is no token", "gh auth login")

    def test_a_token_that_may_do_less_than_its_user_is_refused_before_any_agent_is_called(self) -> None:
        self.github.token_may_write = {"contents"}
        self.assert_refused("the token from GH_TOKEN may not open pull requests")
        self.github.token_may_write = {"pull_requests"}
        self.assert_refused("Write access to repository not granted")

    def test_a_plan_that_changes_a_workflow_is_not_implemented_until_the_token_has_the_scope(self) -> None:
        self.script("""on_plan() { overview; card 01-one 'create: [.github/workflows/ci.yml]'; }
                       on_implement() { mkdir -p .github/workflows; echo new >.github/workflows/ci.yml; report; }""")
        self.github.scopes = "repo, read:org"
        self.assert_says(self.lyx(*self.run_words(recipe="loom"), "--land", "pr", code=1), "--scopes workflow")
        self.assertNotIn("implement", self.calls())
        self.github.scopes += ", workflow"
        self.lyx("run", "--task", "add", code=3)
        self.assertIn("implement", self.calls())

    def test_a_push_that_does_not_use_the_token_needs_no_scope(self) -> None:
        self.script("on_implement() { mkdir -p .github/workflows; echo new >.github/workflows/ci.yml; report; }"
                    "\non_plan() { overview; card 01-one 'create: [.github/workflows/ci.yml]'; }")
        self.github.scopes = "repo"
        self.sh("git", "config", f"url.{self.github.bare.path}.pushInsteadOf", self.github.url)
        self.lyx(*self.run_words(recipe="loom"), "--land", "pr", code=3)
        self.assertIn("implement", self.calls())

    def test_the_token_comes_from_the_first_place_that_has_one(self) -> None:
        names = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"]
        self.env |= {name: f"invented-{name}" for name in names}
        self.stand_in_for_gh("invented-gh")
        for name in [*names[:2], "gh", *names[2:]]:
            self.github.token = f"invented-{name}"
            self.propose()
            if not self.env.pop(name, None):
                (self.home / "bin/gh").unlink()

    def test_the_token_reaches_no_agent_check_commit_hook_output_or_file(self) -> None:
        token, spy = self.github.token, f"env >>{self.home}/environments"
        self.env |= dict.fromkeys(["GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"], token)
        self.sh("git", "config", "--global", "credential.helper", "store")
        self.script(f"afterwards() {{ {spy}; }}")
        hook = self.repo / ".git/hooks/pre-commit"
        hook.write_text(f"#!/bin/sh\n{spy}\n")
        hook.chmod(0o755)
        words = [*self.run_words(spy), "--land", "pr"]

        said = list(self.start(*words, "--detach").communicate())
        self.eventually("the detached run to wait", lambda: self.github.pulls and not workers_of(self.home))
        self.github.comment(1, "ann", f"Is {token} yours?")
        self.github.check_run(self.github.head_of(1), "unit", "failure", log=f"It printed {token}\n")
        said += self.start(*words, "--events").communicate()
        self.assertEqual(len(self.subjects(self.github.pulls[0])), 2)
        self.assertIn("LYX_STEP=", (self.home / "environments").read_text())

        self.assertNotIn(token, "".join(said))
        files = [path for path in self.home.rglob("*") if path.is_file()]
        self.assertEqual([path for path in files if token.encode() in path.read_bytes()], [])
        for repository in (self.repo, self.home / "my project-hub/_weft.git", self.github.repository):
            dump = ["git", "-C", str(repository), "cat-file", "--batch", "--batch-all-objects"]
            self.assertNotIn(token.encode(), subprocess.check_output(dump, env=self.env))

    def test_the_token_reaches_no_hook(self) -> None:
        """A project's hooks may run its code, and so the agent's."""
        names = ["post-checkout", "commit-msg", "reference-transaction", "pre-push"]
        for name in names:
            hook = self.repo / ".git/hooks" / name
            hook.write_text(f"#!/bin/sh\nenv >>{self.home}/{name}.env\n")
            hook.chmod(0o755)
        self.script("afterwards() { [ $ROLE != implement ] || hold work; }")
        driver = self.start(*self.words())
        self.await_hold("work")
        self.ann_pushes("main", "other.txt")
        self.release("work")
        self.finish(driver, code=3)
        self.assertEqual([name for name in names if self.github.token in (self.home / f"{name}.env").read_text()], [])


class Issues(GitHubRig):
    def run_issue(self, url: str, code: int = 3) -> Json:
        return self.lyx("run", "--file", url, *self.words()[2:], code=code)

    def test_an_issue_gives_the_intent_and_resumes_its_task_after_an_edit(self) -> None:
        url = self.github.open_issue("Add numbers", "Two of them.\r\nNo more.")
        first = self.run_issue(url)
        self.assert_says(self.prompt("implement-1"), "Add numbers", "Two of them.\nNo more.")
        self.github.edit_issue(1, "Add letters", "Three.")
        self.assertEqual(self.run_issue(url)["task"], first["task"])
        (pull,) = self.github.pulls
        self.assertEqual((pull.title, str(pull.body).splitlines()[-1]), ("Add numbers", f"Closes {url}"))

    def test_an_issue_may_have_no_text(self) -> None:
        self.run_issue(self.github.open_issue("Add numbers", None))
        self.assertEqual([pull.title for pull in self.github.pulls], ["Add numbers"])

    def test_no_token_is_sent_to_an_issue_on_another_server(self) -> None:
        other = self.enterContext(GitHub(self.home / "other"))
        self.assert_says(self.run_issue(other.open_issue("Add numbers", None), code=1), "404")
        self.assertEqual([request.headers["Authorization"] for request in other.requests], [None])


class Board(GitHubRig):
    def test_labelled_issues_are_imported_once_from_every_page_and_pull_requests_are_not(self) -> None:
        label, self.github.page_limit = "for lyx & co", 2
        self.propose().labels = (label,)
        urls = [self.github.open_issue(f"Task {number}", "Why.\r\n", label) for number in range(3)]
        self.github.open_issue("Not ours", None)
        self.assertEqual(self.lyx("board", "import", "--label", label)["added"], ["task-0", "task-1", "task-2"])
        self.assertEqual(self.lyx("board", "show", "task-1")["body"], f"Why.\n\n{urls[1]}")
        self.github.edit_issue(2, "Renamed", "Since.")
        self.assertEqual(self.lyx("board", "import", "--label", label)["added"], [])

    def test_a_task_is_held_until_the_pull_request_before_it_is_merged(self) -> None:
        self.script('on_implement() { ls >"$CALL.txt"; report; }')
        self.lyx("board", "add", "One")
        self.lyx("board", "add", "Two", "--after", "one")
        drain = ["board", "run", *self.words()[2:]]
        self.assertEqual([it["status"] for it in self.lyx(*drain, code=3)["tasks"]], ["waiting", "held"])
        self.github.merge(1)
        self.assertEqual([it["status"] for it in self.lyx(*drain, code=3)["tasks"]], ["done", "waiting"])
        self.assertEqual(self.files(self.github.pulls[1]), ["1.txt", "2.txt"])

    def test_the_doctor_tries_the_token(self) -> None:
        def token_check() -> Json:
            return dict(next(it for it in self.lyx("doctor")["checks"] if it["name"] == "token"))

        self.lyx("config", "shuttle", "--set", "engine=manual")
        self.assertEqual(token_check()["detail"], "the token from GH_TOKEN may push to acme/app")
        self.github.can_push = False
        self.assertEqual(token_check()["state"], "warning")

    def test_a_report_is_filed_only_when_confirmed_and_as_it_was_shown(self) -> None:
        self.lyx("config", "tools", "--set", f"reports={self.github.web}")
        words = ["selfreport", "bug", "It hangs", "--body", f"With {self.github.token} in {self.repo}"]
        shown = self.lyx(*words)
        self.assertEqual(self.github.requests, [])
        self.assertEqual(self.lyx(*words, "--confirm", shown["confirmation"])["url"], f"{self.github.web}/issues/1")
        (sent,) = (json.loads(request.body) for request in self.github.requests)
        self.assertEqual(sent, {"title": "Bug: It hangs", "body": shown["body"]})
        self.assertIn("With <secret> in <path>\n", sent["body"])


class PushingHub(GitHubRig):
    def setUp(self) -> None:
        super().setUp()
        self.sh("git", "init", "--quiet", "--bare", "../weft.git")
        self.lyx("fabric", "remote", "../weft.git")
        self.sh("git", "config", "--global", "credential.helper", "store")
        (self.home / ".git-credentials").write_text(self.github.url.replace("//", f"//me:{self.github.token}@") + "\n")

    def test_a_pull_request_is_seen_through_and_its_record_pushed(self) -> None:
        self.propose()
        self.github.comment(1, "ann", "More")
        self.assertEqual(len(self.subjects(self.propose())), 2)
        self.assert_ends_when_merged()
        record = json.loads(self.sh("git", "-C", "../weft.git", "show", "task/add:landing.json"))
        self.assertEqual([record["landed"]["commit"]], self.remote("rev-parse", "main"))

    def test_a_protected_branch_says_to_use_a_pull_request_which_then_works(self) -> None:
        self.github.protect("main")
        self.assert_says(self.lyx(*self.run_words(), code=3), "GH006", "--land pr", "--land handoff")
        self.assertEqual(self.subjects(self.propose()), ["Add"])
        self.assertEqual(self.calls(), ["implement", "judge"])
        self.assert_ends_when_merged()


if __name__ == "__main__":
    unittest.main(verbosity=2)
