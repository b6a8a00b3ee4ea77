package serve

import "html"

func asHTML(text string) string { return "<pre>" + html.EscapeString(text) + "</pre>" }
