openapi: 3.0.3
info: { title: CRM, version: "1" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer }
  parameters:
    Id: { name: id, in: path, required: true, schema: { type: integer } }
  requestBodies:
    Contact:
      required: true
      content:
        application/json: { schema: { $ref: "#/components/schemas/Contact" } }
  schemas:
    Record:
      type: object
      properties:
        id: { type: integer, readOnly: true }
        created: { type: string, readOnly: true }
    Contact:
      allOf:
        - $ref: "#/components/schemas/Record"
        - properties:
            name: { type: string }
            email: { type: string, nullable: true }
            stage: { type: string, enum: [lead, customer], default: lead }
            balance: { type: integer }
            password: { type: string, writeOnly: true }
            manager: { $ref: "#/components/schemas/Contact" }
            address:
              type: object
              properties:
                city: { type: string }
                title: { type: string, default: "" }
paths:
  /contacts:
    get:
      operationId: listContacts
      tags: [contacts]
      parameters:
        - { name: limit, in: query, schema: { type: integer, default: 20 } }
        - { name: tag, in: query, schema: { type: array, items: { type: string } } }
        - { name: fields, in: query, explode: false, schema: { type: array, items: { type: string } } }
    post:
      operationId: createContact
      tags: [contacts]
      requestBody: { $ref: "#/components/requestBodies/Contact" }
  /contacts/search:
    post:
      operationId: searchContacts
      tags: [contacts]
      requestBody: { content: { application/json: { schema: { type: object } } } }
  /contacts/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get: { operationId: getContact, tags: [contacts] }
    patch:
      operationId: updateContact
      summary: Change a contact
      tags: [contacts]
      parameters: [{ name: notify, in: query, schema: { type: boolean } }]
      requestBody: { $ref: "#/components/requestBodies/Contact" }
    put:
      operationId: replaceContact
      tags: [contacts]
      requestBody: { $ref: "#/components/requestBodies/Contact" }
    delete: { operationId: deleteContact, tags: [contacts] }
  /contacts/{id}/archive:
    parameters: [$ref: "#/components/parameters/Id"]
    post: { operationId: archiveContact, tags: [contacts] }
  /contacts/{id}/photo:
    parameters: [$ref: "#/components/parameters/Id"]
    put:
      operationId: uploadPhoto
      tags: [files]
      requestBody: { content: { multipart/form-data: {} } }
  /customers/all:
    delete: { operationId: deleteAllCustomers, tags: [billing] }
  /customers/{customer}:
    parameters: [{ name: customer, in: path, required: true, schema: { type: string } }]
    get: { operationId: getCustomer, tags: [billing] }
    delete: { operationId: deleteCustomer, tags: [billing] }
    post:
      operationId: updateCustomer
      tags: [billing]
      requestBody:
        content:
          application/x-www-form-urlencoded:
            encoding:
              metadata: { style: deepObject, explode: true }
              items: { style: deepObject, explode: true }
            schema:
              type: object
              properties:
                name: { type: string }
                metadata: { type: object, additionalProperties: { type: string } }
                items: { type: array, items: { type: object } }
