import _ from "lodash-es";

export function totalsByCustomer(orders) {
  return _.mapValues(_.groupBy(orders, "customer"), (own) => _.sumBy(own, "cents"));
}
