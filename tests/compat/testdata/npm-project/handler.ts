// Uses the package that the register "package" names.

import { addBusinessDays, differenceInCalendarDays, format, parseISO } from "date-fns";
import { de } from "date-fns/locale/de";
import { XMLBuilder, XMLParser } from "fast-xml-parser";
import jsonata from "jsonata";
import _ from "lodash";
import type { Context } from "sluice";
import { v4, v5, v7, version } from "uuid";
import { z } from "zod";

const Order = z.object({ email: z.email(), site: z.url(), quantity: z.coerce.number().int().positive() });
const summary = jsonata('{"total": $sum(items.(price * count)), "skus": $join(items.$uppercase(sku), "+"), "encoded": $base64encode("hi")}');

const handlers: Record<string, (c: Context) => unknown> = {
  zod(c) {
    const { data, error } = Order.safeParse(c.json());
    return data ?? error.issues.map((issue) => issue.path[0]);
  },
  "fast-xml-parser"(c) {
    const parsed = new XMLParser({ ignoreAttributes: false }).parse(c.text());
    return [parsed, new XMLBuilder({ ignoreAttributes: false }).build(parsed) === c.text()];
  },
  "date-fns"(c) {
    const ordered = parseISO(c.text());
    const due = addBusinessDays(ordered, 3);
    return [format(due, "EEEE, d. MMMM yyyy HH:mm", { locale: de }), differenceInCalendarDays(due, ordered)];
  },
  async lodash(c) {
    const counts = _.mapValues(_.groupBy(_.cloneDeep(c.json().items), "sku"), (items) => _.sumBy(items, "count"));
    const debounced = await new Promise((resolve) => _.times(3, _.debounce(resolve, 5)));
    return [counts, _.template("<%= a %>!")({ a: _.camelCase("due date") }), debounced];
  },
  uuid: (c) => [version(v4()), version(v7()), v4() !== v4(), v5(c.text(), v5.DNS)],
  jsonata: (c) => summary.evaluate(c.json()),
  random: () => [v4(), v7(), _.random(2 ** 40)],
  error: (c) => Order.parse(c.json()),
};

export default (c: Context) => handlers[c.register("package") ?? ""](c);
