#include "tools/cli/page.h"

#include <string.h>

#include "base/platform.h"
#include "base/text.h"
#include "tools/cli/embedded.h"

/* JSON has '<' only inside strings, where an escape means the same and cannot end the script. */
static void add_report(Text *page, const char *json) {
    for (const char *mark = strchr(json, '<'); mark; mark = strchr(json, '<')) {
        text_append(page, json, (size_t)(mark - json));
        text_add(page, "\\u003c");
        json = mark + 1;
    }
    text_add(page, json);
}

void save_page(Arena *arena, const char *path, const char *report) {
    Text page = {.arena = arena};
    text_format(&page,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" "
                "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                "<title>clfuse</title>\n<style>\n%s</style>\n</head>\n<body>\n"
                "<noscript>This page needs JavaScript.</noscript>\n"
                "<script id=\"report\" type=\"application/json\">\n",
                asset_page_css);
    add_report(&page, report);
    text_format(&page, "</script>\n<script>\n%s%s%s</script>\n</body>\n</html>\n", asset_page_plan_js,
                asset_page_bench_js, asset_page_js);
    file_save(arena, path, page.chars, page.length);
}
