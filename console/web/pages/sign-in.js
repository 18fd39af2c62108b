import { call, usePassword, useToken, v1 } from "../lib/api.js";
import { form } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { brand, button, field, input } from "../lib/parts.js";

export default function signIn(enter, withToken = false) {
  const fields = withToken
    ? field("Bearer token", input("token", { type: "password", required: true }))
    : [
      field("User", input("user", { required: true, autocomplete: "username", autocapitalize: "none" })),
      field("Password", input("password", { type: "password", required: true, autocomplete: "current-password" })),
    ];
  const buttons = [h("button.primary", "Sign in"), button(withToken ? "Use a password" : "Use a token", () => signIn(enter, !withToken))];
  const action = async ({ user, password, token }) => {
    if (withToken) useToken(token);
    else usePassword(user.trim(), password);
    enter(await call("GET", v1`session`));
  };
  document.title = "Sign in · splav";
  fill(document.body, h("main.sign-in", brand(), h("div.card.padded",
    form([h("div", h("h1", "Sign in"), h("p.muted", "Use the same user as your Kafka clients.")), fields], buttons, action))));
  document.querySelector("input").focus();
}
