// A tool's arguments as fields, or as JSON. They stay text throughout, so that long numbers keep their digits.

import { isJSON } from "./code.js";
import { fill, h, switcher } from "./dom.js";

/** @import { Schema } from "./api.js" */

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 */
function field(name, schema, required) {
  const types = [schema.type ?? "any"].flat().filter((type) => type !== "null");
  const type = types.join(" or ");
  const choices = (Array.isArray(schema.enum) && schema.enum) || (type === "boolean" && [true, false]);
  const properties = { required, spellcheck: false, placeholder: JSON.stringify(schema.default) ?? "" };
  const input = choices
    ? h("select", { required }, h("option", ""), ...choices.map((choice) => h("option", { value: JSON.stringify(choice) }, String(choice))))
    : type === "object" || type === "array"
      ? h("textarea", { ...properties, rows: 4, placeholder: type === "object" ? "{}" : "[]" })
      : h("input", properties);
  const label = h("span", "", h("code", "", name), h("small", "", required ? type : `${type}, optional`));
  return {
    element: h("label", "field", label, input, schema.description && h("small", "description", schema.description)),
    /** Returns the member, or none. What does not fit its type is sent as a string, for the gateway to judge. */
    members() {
      const asWritten = choices || (type !== "string" && isJSON(input.value));
      return input.value === "" ? [] : [`${JSON.stringify(name)}: ${asWritten ? input.value : JSON.stringify(input.value)}`];
    },
  };
}

/** @param {Schema} schema */
export function argumentsForm(schema) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, property]) =>
    field(name, property ?? {}, schema.required?.includes(name) ?? false),
  );
  const element = h("div", "");
  const json = h("textarea", { rows: 6, spellcheck: false, ariaLabel: "Arguments as JSON" });
  const text = () => (json.isConnected ? json.value : `{${fields.flatMap((each) => each.members()).join(", ")}}`);
  const showFields = () => fill(element, ...fields.map((each) => each.element), fields.length === 0 && h("p", "muted", "The tool declares none."));
  const showJSON = () => {
    json.value = text();
    fill(element, json);
  };
  showFields();
  return { element, text, modes: switcher({ Form: showFields, JSON: showJSON }) };
}
