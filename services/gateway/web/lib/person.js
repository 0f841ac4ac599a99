// Who is looking.

import { request } from "./api.js";
import { setClock } from "./time.js";

/** @import { Person } from "./types.js" */

/** @type {Promise<Person> | undefined} */
let known;

/** @returns {Promise<Person>} */
export function whoAmI() {
  known ??= request("GET", "/me").then(
    (person) => {
      setClock(person.now);
      return person;
    },
    (error) => {
      forgetPerson();
      throw error;
    },
  );
  return known;
}

export function forgetPerson() {
  known = undefined;
}
