/* The web page, in headless Chromium. */
#include "tests/cli/invoke.h"

static const char *find_browser(Arena *arena) {
    static const char *const names[] = {"chromium", "chromium-browser", "google-chrome"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (invoke(arena, NULL, WORDS(names[i], "--version")).status == 0)
            return names[i];
    return NULL;
}

/* What a JavaScript expression gives, after the page's own script has run in a browser. */
static const char *evaluate(Arena *arena, const char *page, const char *expression) {
    const char *browser = find_browser(arena);
    if (!browser)
        skip();
    const char *text =
        arena_format(arena,
                     "%s<script>const all = (s) => [...document.querySelectorAll(s)];"
                     "const click = (e) => e.dispatchEvent(new MouseEvent('click', {bubbles: true}));"
                     "document.documentElement.textContent = 'ANSWER' + ':' + (%s) + ':END';</script>",
                     read_file(arena, page), expression);
    const char *profile = arena_format(arena, "--user-data-dir=%s", scratch_folder(arena));
    const char *url = arena_format(arena, "file://%s", write_file(arena, "probed.html", text));
    /* Chromium's sandbox cannot start in a container, and the page is our own. */
    const char *dom = ended(invoke(arena, NULL,
                                   WORDS(browser, "--headless", "--no-sandbox", "--disable-gpu",
                                         "--disable-background-networking", profile, "--dump-dom", url)),
                            0);
    const char *start = strstr(dom, "ANSWER:"), *end = start ? strstr(start, ":END") : NULL;
    if (!end)
        fail(STATUS_BAD_INPUT, "the page's script did not run to its end");
    start += strlen("ANSWER:");
    return arena_substring(arena, start, (size_t)(end - start));
}

static const char *page_path(Arena *arena) {
    return path_join(arena, scratch_folder(arena), "page.html");
}

ARENA_TEST(a_click_on_a_node_shows_its_kernel) {
    const char *page = page_path(arena);
    ended(CLFUSE("explain", EXAMPLE("network"), "--target", "cpu", "--html", page), EXIT_DONE);
    assert_string_equal(evaluate(arena, page,
                                 "click(all('.graph g.hued').at(-1)), ["
                                 "all('.graph g').length === report.nodes.length,"
                                 "all('#source')[0].textContent === report.kernels.at(-1).source,"
                                 "all('#detail')[0].textContent.includes(report.edges.find((edge) => edge.to "
                                 "=== report.launches - 1).reason),"
                                 "all('.tiles .bar').length, all('[src], [href]').length]"),
                        "true,true,true,6,0");
}

ARENA_TEST(declined_siblings_and_packs_are_shown_where_there_is_a_reason) {
    const char *page = page_path(arena), *model = CLF_SOURCE_DIR "/tests/graphs/sibling_projections.json";
    ended(CLFUSE("explain", model, "--target", "cpu", "--disable-rule", "sibling,pack", "--html", page),
          EXIT_DONE);
    assert_string_equal(
        evaluate(arena, page,
                 "[0, 1].map((kernel) => (click(all('.strip rect')[kernel]), all('#detail h3')"
                 ".filter((title) => title.textContent.startsWith('Not '))"
                 ".map((title) => title.nextSibling.textContent))).join('|')"),
        "|the sibling rule is disabled,the pack rule is disabled");
}

ARENA_TEST(names_stay_text_on_the_page) {
    const char *page = page_path(arena), *model = write_file(arena, "m.json", AWKWARD_GRAPH);
    ended(CLFUSE("explain", model, "--target", "cpu", "--html", page), EXIT_DONE);
    assert_string_equal(evaluate(arena, page,
                                 "[all('#intruder').length, all('.chip')[0].textContent === \"=<\\/script><b "
                                 "id=\\\"intruder\\\">\\\\N&lt;\\u001b[31m\\n\"]"),
                        "0,true");
}

ARENA_TEST(two_thousand_nodes_can_be_searched) {
    Text graph = {.arena = arena};
    text_add(&graph,
             "{\"inputs\": [{\"name\": \"t0\", \"shape\": [64]}], \"outputs\": [\"t2000\"], \"nodes\": [");
    for (int i = 1; i <= 2000; i++)
        text_format(
            &graph,
            "%s{\"op\": \"Add\", \"name\": \"n%d\", \"inputs\": [\"t%d\", \"t%d\"], \"outputs\": [\"t%d\"]}",
            i > 1 ? "," : "", i, i - 1, i - 1 - (i - 1) % 4, i);
    text_add(&graph, "]}");
    const char *page = page_path(arena), *model = write_file(arena, "m.json", text_string(&graph));
    ended(CLFUSE("explain", model, "--target", "cpu", "--fusion", "none", "--html", page), EXIT_DONE);
    assert_string_equal(
        evaluate(arena, page,
                 "all('input')[0].value = 'n1777', all('input')[0].dispatchEvent(new Event('input')), ["
                 "all('.graph g').length, all('.chip')[0].textContent, all('.viewport')[0].scrollTop > 0]"),
        "2000,n1777,true");
}

ARENA_TEST(bench_draws_bars_and_a_roofline) {
    const char *page = page_path(arena);
    ended(CLFUSE("bench", EXAMPLE("dense"), "--runs", "2", "--html", page), EXIT_DONE);
    assert_string_equal(
        evaluate(
            arena, page,
            "['.results .bar', '.results .unfused', '.plot polyline', '#source'].map((s) => all(s).length)"),
        "2,1,1,1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_click_on_a_node_shows_its_kernel),
        cmocka_unit_test(declined_siblings_and_packs_are_shown_where_there_is_a_reason),
        cmocka_unit_test(names_stay_text_on_the_page),
        cmocka_unit_test(two_thousand_nodes_can_be_searched),
        cmocka_unit_test(bench_draws_bars_and_a_roofline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
