#include "unit.h"

#include <fcntl.h>

#include "backend/in_place.h"
#include "backend/seatbelt/seatbelt.h"
#include "base/tree.h"
#include "helper/walls/populate.h"
#include "helper/walls/seatbelt/profile.h"

/* This takes the place of Linux's default view, so that a Mac's can be compiled here. */
#include "policy/darwin/system.c" // NOLINT(bugprone-suspicious-include)
#include "policy/look.h"
#include "policy/variable.h"

#define AUTO_PROFILE CLEANUP(seatbelt_profile_free)

static const MountKind kinds[] = {MOUNT_WRITE, MOUNT_READ, MOUNT_HIDE,
                                  MOUNT_PIN,   MOUNT_LINK, MOUNT_DEVICE};

/* One entry of each kind beneath a folder, with `name` in every path and in the scratch folder's.
 */
static void profile_with(const char *name, Arena *arena, SeatbeltProfile *profile)
{
    Setup setup = SETUP_EMPTY;
    setup.scratch = arena_printf(arena, "/scratch/x%s", name);
    for (size_t at = 0; at < COUNT(kinds); at++) {
        const char *path = arena_printf(arena, at ? "/x%s/%zu%s" : "/x%s", name, at, name);
        vec_push(&setup.mounts, (Mount){kinds[at], MOUNT_ON_HOST | MOUNT_IS_FOLDER, path, path});
    }
    Error err;
    assert_int_equal(seatbelt_profile(&setup, 0, profile, &err), 0);
    vec_each (mount, &setup.mounts) {
        bool is_passed = false;
        for (const char *const *pair = profile->parameters.items; *pair; pair += 2)
            is_passed |= same(pair[1], mount->target);
        assert_true(is_passed);
    }
    vec_free(&setup.mounts);
}

TEST(no_name_changes_the_text_of_a_profile)
{
    static const char *const pieces[] = {
        "\"",
        "\\",
        "(",
        ")",
        ";",
        "\n",
        "#|",
        "|#",
        "#\"",
        "'",
        " ",
        "%s",
        "\xff",
        "é",
        "=",
        "*",
        "\"))(allow default)(allow file-read* (subpath \"",
        "(param \"P1\")",
    };
    AUTO_ARENA Arena arena = {0};
    AUTO_PROFILE SeatbeltProfile plain;
    profile_with("plain", &arena, &plain);
    AUTO_BUF Buf name = {0};
    for (int round = 0; round < 2000; round++) {
        if (round % 2)
            random_text(&name, pieces, COUNT(pieces), 6);
        else
            random_bytes(&name, 40);
        for (char *slash; name.data && (slash = strchr(name.data, '/'));)
            *slash = '"';
        AUTO_PROFILE SeatbeltProfile other;
        profile_with(buf_text(&name), &arena, &other);
        assert_string_equal(buf_text(&other.text), buf_text(&plain.text));
        assert_int_equal(other.parameters.count, plain.parameters.count);
        for (size_t at = 0; at + 1 < other.parameters.count; at += 2)
            assert_string_equal(other.parameters.items[at], plain.parameters.items[at]);
    }
}

static const char *refusal_of(size_t count, size_t length, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Setup setup = SETUP_EMPTY;
    setup.scratch = "/scratch";
    for (size_t at = 0; at < count; at++)
        vec_push(&setup.mounts,
                 (Mount){MOUNT_HIDE, 0, arena_printf(&arena, "/%0*zu", (int)length - 1, at)});
    AUTO_PROFILE SeatbeltProfile profile;
    int result = seatbelt_profile(&setup, 0, &profile, err);
    vec_free(&setup.mounts);
    return result < 0 ? err->message : "";
}

TEST(what_is_past_a_limit_is_refused)
{
    Error err;
    assert_string_equal(refusal_of(1, SEATBELT_MAX_PATH, &err), "");
    assert_contains(refusal_of(1, SEATBELT_MAX_PATH + 1, &err), "no path of more than 1023 bytes");
    assert_string_equal(refusal_of(SEATBELT_MAX_PATHS - 1, 9, &err), "");
    assert_contains(refusal_of(SEATBELT_MAX_PATHS, 9, &err), "more than 4096 paths");
}

static int kind_at(const Plan *plan, const char *path)
{
    const Mount *holder = mounts_holder_of_path(&plan->mounts, path);
    return holder ? (int)holder->kind : MOUNT_HIDE;
}

TEST(a_mac_hides_its_keychains_and_has_no_terminal)
{
    char made[] = "/var/tmp/hutch-test-XXXXXX";
    assert_non_null(mkdtemp(made));
    AUTO_FREE char *home = realpath(made, NULL);
    AUTO_ARENA Arena arena = {0};
    const char *keychains = path_join(&arena, home, "Library/Keychains");
    const char *fonts = path_join(&arena, home, "Library/Fonts");
    assert_int_equal(tree_make(AT_FDCWD, keychains, 0700) | tree_make(AT_FDCWD, fonts, 0700), 0);

    Error err;
    CLEANUP(policy_release) Policy *policy = policy_new();
    assert_int_equal(policy_add(policy, OPT_READ, home, NULL, NULL, &err), 0);
    const char *const environment[] = {arena_printf(&arena, "HOME=%s", home), NULL};
    PlanContext context = {.environment = environment, .without_workdir = true};
    CLEANUP(plan_release) Plan *plan = plan_compile(policy, &context, &err);
    AUTO_CLOSE int parent = open("/var/tmp", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_int_equal(tree_remove(parent, path_name(made)), 0);

    assert_non_null(plan);
    assert_int_equal(kind_at(plan, fonts), MOUNT_READ);
    assert_int_equal(kind_at(plan, keychains), MOUNT_HIDE);
    assert_int_equal(kind_at(plan, "/usr/bin"), MOUNT_READ);
    assert_int_equal(kind_at(plan, "/dev/null"), MOUNT_DEVICE);
    assert_int_equal(kind_at(plan, "/private/tmp"), MOUNT_TMPFS);
    assert_int_equal(kind_at(plan, "/dev/tty"), MOUNT_HIDE);
    assert_int_equal(kind_at(plan, "/proc"), MOUNT_HIDE);
    assert_int_equal(kind_at(plan, "/etc/passwd"), MOUNT_HIDE);
}

TEST(apples_tools_are_led_to_xcode_and_to_the_private_folders)
{
    Error err;
    CLEANUP(policy_release) Policy *policy = policy_new();
    const char *const environment[] = {"HOME=/nonexistent", "DEVELOPER_DIR=/usr/include/linux",
                                       NULL};
    PlanContext context = {.environment = environment, .without_workdir = true};
    CLEANUP(plan_release) Plan *plan = plan_compile(policy, &context, &err);
    assert_non_null(plan);
    CLEANUP(backend_close) Launched launched;
    backend_begin(&seatbelt_backend, &SETUP_EMPTY, &launched);
    launched.setup.scratch = "/private/tmp/hutch-1";
    assert_int_equal(in_place_begin(&launched, plan, &err), 0);
    in_place_commit(&launched, plan);

    assert_string_equal(variable_value(&plan->env, "DEVELOPER_DIR"), "/usr/include/linux");
    assert_string_equal(variable_value(&plan->env, "DIRHELPER_USER_DIR_SUFFIX"), "hutch-1");
    const char *cache = variable_value(&plan->env, "xcrun_db");
    assert_true(path_within(cache, launched.setup.scratch));
    assert_int_equal(kind_at(plan, cache), MOUNT_WRITE);
    /* The reaper removes these, so none may be the user's. */
    size_t beside = 0;
    vec_each (mount, &plan->mounts)
        beside += is_scratch_folder(mount, launched.setup.scratch) &&
                  !path_within(mount->source, launched.setup.scratch);
    assert_int_equal(beside, 3);
    Mount users = {MOUNT_WRITE, MOUNT_IS_FOLDER, "/Users/me/hutch-1", "/Users/me/hutch-1"};
    assert_false(is_scratch_folder(&users, launched.setup.scratch));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_name_changes_the_text_of_a_profile),
        cmocka_unit_test(what_is_past_a_limit_is_refused),
        cmocka_unit_test(a_mac_hides_its_keychains_and_has_no_terminal),
        cmocka_unit_test(apples_tools_are_led_to_xcode_and_to_the_private_folders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
