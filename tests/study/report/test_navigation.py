"""Tests of the page's routing, history, keyboard focus, map gestures and mobile layout."""

import itertools
from functools import partial

import pytest
from browser import (
    MOBILE_CONTEXT_OPTIONS,
    click_and_wait,
    get_bounding_boxes,
    get_text_contents,
    get_visible_text,
    navigate_to_fragment,
    run_and_wait,
    select_option,
    submit_search,
)
from playwright.sync_api import expect
from processes import wait_until

VIEW_FRAGMENTS = [
    "",
    "class=1",
    "word=wurk",
    "word=do%20n't",
    "view=clusters",
    "view=label",
    "view=figures",
    "view=method",
]
MOBILE_WIDTH = MOBILE_CONTEXT_OPTIONS["viewport"]["width"]

on_desktop_and_mobile = pytest.mark.parametrize(
    "context_options", [{}, MOBILE_CONTEXT_OPTIONS], ids=["desktop", "mobile"]
)


def is_overlapping(first_box, second_box):
    overlaps_horizontally = first_box["left"] < second_box["right"] and second_box["left"] < first_box["right"]
    overlaps_vertically = first_box["top"] < second_box["bottom"] and second_box["top"] < first_box["bottom"]
    return overlaps_horizontally and overlaps_vertically


def find_overlapping_pairs(boxes):
    return [pair for pair in itertools.combinations(boxes, 2) if is_overlapping(*pair)]


def is_in_viewport(page, selector):
    """Return whether the element is entirely between the sticky header and the bottom of the viewport."""
    [box] = get_bounding_boxes(page, selector)
    [header_box] = get_bounding_boxes(page, "header")
    return header_box["bottom"] <= box["top"] < box["bottom"] <= page.viewport_size["height"]


def get_fragment(page):
    return page.url.partition("#")[2]


def get_map_paths(page):
    """Return the SVG path data of the map's points, which changes with any zoom or pan."""
    point_paths = page.locator("#word-map path[stroke-linecap]")
    return point_paths.evaluate_all("paths => paths.map(path => path.getAttribute('d'))")


def dispatch_touch_gesture(cdp_session, get_touch_points):
    """Send a gesture whose touch points are `get_touch_points(offset)`, for offsets from 0 to 60 pixels."""
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": get_touch_points(0)})
    for offset in range(10, 70, 10):
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": get_touch_points(offset)})
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_router_restores_view_after_back_forward_reload_and_copied_url(open_report, reported_run):
    page = open_report(reported_run)
    overview_heading = get_visible_text(page, "h1")
    submit_search(page, "Wurk")
    assert get_fragment(page) == "word=wurk"
    assert get_visible_text(page, "h1") == "wurk"
    select_option(page, "list-gamma", "0.8")
    select_option(page, "k", "30")
    select_option(page, "colour", "tag")
    word_view_text = get_visible_text(page)
    click_and_wait(page, "#word-summary a")
    class_heading = get_visible_text(page, "h1")
    assert class_heading.startswith("Class ")

    run_and_wait(page, page.go_back)
    assert get_visible_text(page) == word_view_text
    run_and_wait(page, page.reload)
    assert get_visible_text(page) == word_view_text
    second_page = open_report(reported_run, get_fragment(page))
    assert get_visible_text(second_page) == word_view_text
    run_and_wait(page, page.go_forward)
    assert get_visible_text(page, "h1") == class_heading
    assert page.title().startswith(class_heading)
    for _ in range(5):
        run_and_wait(page, page.go_back)
    assert get_visible_text(page, "h1") == overview_heading


def test_router_handles_invalid_fragment_parameters(open_report, reported_run):
    page = open_report(reported_run, "class=99")
    assert get_visible_text(page, "h1") == "No such class: 99"
    navigate_to_fragment(page, "view=clusters&k=7&words=gone&gamma=9&colour=plaid&at=x")
    assert "of nva in 3 clusters" in get_visible_text(page, "#cut")
    navigate_to_fragment(page, "word=c++%")
    assert get_visible_text(page, "h1") == "c++%"


@on_desktop_and_mobile
def test_search_scrolls_to_heading_and_back_restores_scroll_offset(open_report, reported_run, context_options):
    page = open_report(reported_run, "view=label", **context_options)
    page.evaluate("scrollTo(0, 3000)")
    [search_box] = get_bounding_boxes(page, "#search")
    assert 0 <= search_box["top"] < 100
    submit_search(page, "wurk")
    assert is_in_viewport(page, "h1")
    page.evaluate("scrollTo(0, 400)")
    submit_search(page, "wurk")
    assert is_in_viewport(page, "h1")
    run_and_wait(page, page.go_back)
    assert page.evaluate("scrollY") == 3000


def test_keyboard_focus_is_preserved_across_navigation(open_report, reported_run):
    page = open_report(reported_run, "word=wurk")
    neighbor_link = page.locator("#neighbours a").nth(2)
    neighbor_word = neighbor_link.text_content()
    run_and_wait(page, partial(neighbor_link.press, "Enter"))
    expect(page.locator("h1:focus")).to_have_text(neighbor_word)
    page.keyboard.press("Tab")
    expect(page.locator("#word-summary a")).to_be_focused()
    run_and_wait(page, page.go_back)
    expect(neighbor_link).to_be_focused()

    page.focus("#k")
    run_and_wait(page, partial(page.keyboard.press, "ArrowDown"))
    expect(page.locator("#k:focus")).to_have_value("10")
    click_and_wait(page, "#word-summary a")
    member_links = page.locator("#members .word")
    member_links.first.press("ArrowRight")
    expect(member_links.nth(1)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#members button:focus")).to_have_count(1)


def test_map_zooms_on_wheel_only_with_ctrl_and_pans_on_drag(open_report, reported_run):
    page = open_report(reported_run, "word=wurk")
    initial_paths = get_map_paths(page)
    page.hover("#word-map svg")
    page.mouse.wheel(0, 60)
    wait_until(lambda: page.evaluate("scrollY") == 60, timeout_seconds=20)
    assert get_map_paths(page) == initial_paths
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_url(lambda url: "&at=" in url)
    assert page.evaluate("scrollY") == 60
    assert get_map_paths(page) != initial_paths

    zoomed_url = page.url
    page.mouse.down()
    page.mouse.move(900, 300, steps=3)
    page.mouse.up()
    page.wait_for_url(lambda url: url != zoomed_url)
    assert get_visible_text(page, "h1") == "wurk"
    run_and_wait(page, page.reload)
    assert get_map_paths(page) != initial_paths
    page.click("text=Reset zoom")
    page.wait_for_url(lambda url: url.endswith("#word=wurk"))
    assert get_map_paths(page) == initial_paths


def test_map_zooms_on_pinch_and_ignores_one_finger_swipe(open_report, reported_run):
    page = open_report(reported_run, **MOBILE_CONTEXT_OPTIONS)
    page.locator("#word-map svg").evaluate("map => map.scrollIntoView({block: 'center'})")
    cdp_session = page.context.new_cdp_session(page)
    initial_paths = get_map_paths(page)

    dispatch_touch_gesture(cdp_session, lambda offset: [{"x": 170 - offset, "y": 400}, {"x": 220 + offset, "y": 400}])
    page.wait_for_url(lambda url: "at=" in url)
    zoomed_paths = get_map_paths(page)
    assert zoomed_paths != initial_paths

    scroll_offset = page.evaluate("scrollY")
    dispatch_touch_gesture(cdp_session, lambda offset: [{"x": 200, "y": 400 - offset}])
    wait_until(lambda: page.evaluate("scrollY") > scroll_offset + 20, timeout_seconds=20)
    assert get_map_paths(page) == zoomed_paths


def test_map_labels_do_not_overlap_and_open_word_on_click(open_report, reported_run):
    page = open_report(reported_run)
    labels = get_text_contents(page, "#word-map text")
    assert len(labels) >= 10
    assert set(labels) <= set(reported_run.words)
    assert find_overlapping_pairs(get_bounding_boxes(page, "#word-map text")) == []

    page.locator("#word-map svg").scroll_into_view_if_needed()
    label_box = get_bounding_boxes(page, "#word-map text")[3]
    center_x = label_box["x"] + label_box["width"] / 2
    center_y = label_box["y"] + label_box["height"] / 2
    page.mouse.move(center_x, center_y)
    expect(page.locator(".hover-marker text")).to_have_text(labels[3])
    run_and_wait(page, partial(page.mouse.click, center_x, center_y))
    assert get_visible_text(page, "h1") == labels[3]


@on_desktop_and_mobile
def test_transition_graph_labels_are_within_plot_bounds_after_k_changes(open_report, reported_run, context_options):
    page = open_report(reported_run, "view=clusters", **context_options)
    for k in (30, 10, 3, 30):
        select_option(page, "k", str(k))
        labels = get_text_contents(page, "#graph text:visible")
        assert sorted(int(label.split()[0]) for label in labels) == list(range(k))
        label_boxes = get_bounding_boxes(page, "#graph text:visible")
        [plot_box] = get_bounding_boxes(page, "#graph svg")
        for box in label_boxes:
            assert plot_box["left"] <= box["left"] < box["right"] <= plot_box["right"]
            assert plot_box["top"] <= box["top"] < box["bottom"] <= plot_box["bottom"]
        assert find_overlapping_pairs(label_boxes + get_bounding_boxes(page, "#graph button")) == []
    click_and_wait(page, "#graph a[href*='cluster=17&'] text")
    expect(page.locator("#cluster h2:focus")).to_contain_text("Cluster 17 ")
    assert is_in_viewport(page, "#cluster h2")
    select_option(page, "k", "10")
    assert get_visible_text(page, "#cluster h2").startswith("Cluster 0 ")


def test_views_fit_mobile_viewport_width(open_report, reported_run):
    # Start at "view=start", which is not in `VIEW_FRAGMENTS`, because navigating to the current fragment would not
    # render a view.
    page = open_report(reported_run, "view=start", **MOBILE_CONTEXT_OPTIONS)
    for fragment in VIEW_FRAGMENTS:
        navigate_to_fragment(page, fragment)
        assert page.evaluate("document.documentElement.scrollWidth") == MOBILE_WIDTH, fragment
        table_boxes = get_bounding_boxes(page, "table:visible:not(#scores *)")
        for box in table_boxes + get_bounding_boxes(page, "nav a"):
            assert box["right"] <= MOBILE_WIDTH - 15, fragment
